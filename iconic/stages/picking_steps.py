"""The driver's part in picking. Tags that need the image-text model wait for a step of their own, so that a night
with none neither fetches nor loads it."""

import math
import pickle
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from iconic.stages.banned_copies import copies_of_new_bans
from iconic.stages.clustered_rows import ENTRY, PANEL
from iconic.stages.past_shortlist import judge_stretches
from iconic.stages.tag_rows import TagClusterer
from imagebatch.arrow import mask
from imagebatch.engine.comparison import Compared, Surroundings
from imagebatch.engine.guards import Loss
from imagebatch.engine.parcels import Made
from imagebatch.engine.refresh import MOST_TASKS
from imagebatch.engine.workers import Done, Read, Routed, Rows
from imagebatch.manifest.buckets import by_hash
from imagebatch.manifest.edits import TIES

TASK_BYTES = 64 << 20  # of entries; one tag at the longest shortlist is about as much
ENTRIES_WORTH_A_TASK = 500
TASKS_A_CORE = 4  # because tags differ in cost
CHECKED_TAGS_A_TASK = 12  # about a minute of passes, which is also the most that a lost task costs


@dataclass(frozen=True)
class PickingSteps:
    clusterer: TagClusterer
    described_bytes: int
    around: Surroundings

    def compare(self, entries: Rows) -> Compared:
        first = self._cluster(self.clusterer, entries, self._groups(entries))
        ties = first.rows["ties"] + copies_of_new_bans(self.around.workers, entries)
        return Compared(Rows(), ties=ties.collect(TIES), rest=partial(self._rest, entries, first))

    def _rest(self, entries: Rows, first: Done) -> Compared:
        counts: Counter[str] = sum(first.notes, Counter())
        waiting, was_used = counts.pop("tags_waiting", 0), bool(counts.pop("picks_by_meaning_before", 0))
        verdicts, panels = first.rows["verdicts"], first.rows["panels"]
        if waiting and self.clusterer.meaning:
            meaning = self.clusterer.meaning.with_model(self.around, was_used)
            groups = self._groups(first.rows["waiting"])
            if meaning:
                at_once = min(waiting, TASKS_A_CORE * self.around.workers.cores(reads_photos=True))
                groups = max(groups, at_once, min(math.ceil(waiting / CHECKED_TAGS_A_TASK), MOST_TASKS))
            second = self._cluster(replace(self.clusterer, meaning=meaning), first.rows["waiting"], groups)
            verdicts, panels = verdicts + second.rows["verdicts"], panels + second.rows["panels"]
            counts = sum(second.notes, counts + Counter(tags_without_model=0 if meaning else waiting))
            del counts["picks_by_meaning_before"]
        if panels.count:
            verdicts += self._past_shortlist(entries, panels)
        lost = Loss("tags with a pick would have none", counts.pop("tags_lost", 0), counts.pop("tags_before", 0))
        return Compared(verdicts, counts, [lost])

    def _groups(self, entries: Rows) -> int:
        cores = self.around.workers.cores()
        by_size = math.ceil(entries.count * self.described_bytes / TASK_BYTES)
        return max(by_size, min(cores if cores == 1 else TASKS_A_CORE * cores, entries.count // ENTRIES_WORTH_A_TASK))

    def _cluster(self, clusterer: TagClusterer, entries: Rows, groups: int) -> Done:
        task, has_model = partial(_cluster_tags, pickle.dumps(clusterer)), clusterer.has_model
        return self.around.workers.run(
            task, groups, has_model, entries=Routed(entries, partial(_by_tag, groups), ENTRY)
        )

    def _past_shortlist(self, entries: Rows, panels: Rows) -> Rows:
        groups, clusterer = self._groups(entries), self.clusterer
        done = self.around.workers.run(
            partial(_judge_stretches, pickle.dumps(clusterer)),
            groups,
            onlookers=Routed(entries, partial(_onlookers_by_stretch, groups), ENTRY),
            panels=Routed(panels, partial(_by_stretch, groups), PANEL),
        )
        return done.rows["verdicts"]


def _is_onlooker(entries: pa.Table) -> np.ndarray:
    return mask(entries["stretch"].is_valid()) & mask(entries["image_id"].is_valid())


def _by_tag(groups: int, entries: pa.Table) -> np.ndarray:
    return np.where(_is_onlooker(entries), -1, by_hash("tag", groups, entries))


def _by_stretch(groups: int, rows: pa.Table) -> np.ndarray:
    """A tag's stretches go to the groups in turn."""
    return (by_hash("tag", groups, rows) + rows["stretch"].fill_null(0).to_numpy()) % groups


def _onlookers_by_stretch(groups: int, entries: pa.Table) -> np.ndarray:
    return np.where(_is_onlooker(entries), _by_stretch(groups, entries), -1)


def _cluster_tags(clusterer: bytes, group: int, entries: Read) -> Made:
    return pickle.loads(clusterer).of_tags(entries())


def _judge_stretches(pickled: bytes, group: int, onlookers: Read, panels: Read) -> Made:
    clusterer = pickle.loads(pickled)
    return judge_stretches(clusterer.bank, clusterer.settings.neighbours, onlookers(), panels())
