"""The driver's part in picking: it deals the tags to tasks, in up to three steps.

1. Every tag is judged that needs no pass of the image-text model. The others wait.
2. The waiting tags are judged with the model. A night with none neither fetches nor loads it.
3. With --judge-all, the photos past each shortlist, called onlookers, are judged.
"""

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
from iconic.stages.tag_rows import TagClusterer, Tally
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
NO_GROUP = -1  # a row that is routed here goes to no task


@dataclass(frozen=True)
class PickingSteps:
    clusterer: TagClusterer
    described_bytes: int  # of one photo's descriptor and signature
    around: Surroundings

    def compare(self, entries: Rows) -> Compared:
        """The first step alone. The costly ones wait until it finds no new copy of a banned photo."""
        first = self._cluster(self.clusterer, entries, self._groups(entries))
        ties = first.rows["ties"] + copies_of_new_bans(self.around.workers, entries)
        return Compared(Rows(), ties=ties.collect(TIES), rest=partial(self._rest, entries, first))

    def _rest(self, entries: Rows, first: Done) -> Compared:
        tally = Tally.total(first.notes)
        verdicts, panels = first.rows["verdicts"], first.rows["panels"]
        tags_without_model = 0
        if tally.waiting and self.clusterer.meaning:
            meaning = self.clusterer.meaning.with_model(self.around, was_used=tally.picks_by_meaning_before > 0)
            groups = self._groups(first.rows["waiting"])
            if meaning:
                groups = max(groups, self._groups_for_passes(tally.waiting))
            else:
                tags_without_model = tally.waiting
            second = self._cluster(replace(self.clusterer, meaning=meaning), first.rows["waiting"], groups)
            verdicts += second.rows["verdicts"]
            panels += second.rows["panels"]
            tally = Tally.total([tally, *second.notes])
        if panels.count:
            verdicts += self._past_shortlist(entries, panels)

        counts = Counter(
            tags_clustered=tally.clustered, meaning_passes=tally.meaning_passes, tags_without_model=tags_without_model
        )
        lost = Loss("tags with a pick would have none", tally.lost_their_picks, tally.had_a_pick)
        return Compared(verdicts, +counts, [lost])  # the plus drops counts of zero

    def _groups(self, entries: Rows) -> int:
        """How many tasks to make: enough that each one's entries fit in memory, and that the cores are busy."""
        cores = self.around.workers.cores()
        by_size = math.ceil(entries.count * self.described_bytes / TASK_BYTES)
        by_cores = 1 if cores == 1 else TASKS_A_CORE * cores
        return max(by_size, min(by_cores, entries.count // ENTRIES_WORTH_A_TASK))

    def _groups_for_passes(self, tags: int) -> int:
        """The same for tags that the model checks, where even one tag is worth a task."""
        by_cores = min(tags, TASKS_A_CORE * self.around.workers.cores(reads_photos=True))
        by_time = min(math.ceil(tags / CHECKED_TAGS_A_TASK), MOST_TASKS)
        return max(by_cores, by_time)

    def _cluster(self, clusterer: TagClusterer, entries: Rows, groups: int) -> Done:
        return self.around.workers.run(
            partial(_cluster_tags, pickle.dumps(clusterer)),
            groups,
            reads_photos=clusterer.has_model,
            entries=Routed(entries, partial(_by_tag, groups), ENTRY),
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
    return np.where(_is_onlooker(entries), NO_GROUP, by_hash("tag", groups, entries))


def _by_stretch(groups: int, rows: pa.Table) -> np.ndarray:
    """A tag's stretches go to the groups in turn."""
    return (by_hash("tag", groups, rows) + rows["stretch"].fill_null(0).to_numpy()) % groups


def _onlookers_by_stretch(groups: int, entries: pa.Table) -> np.ndarray:
    return np.where(_is_onlooker(entries), _by_stretch(groups, entries), NO_GROUP)


def _cluster_tags(clusterer: bytes, group: int, entries: Read) -> Made:
    return pickle.loads(clusterer).of_tags(entries())


def _judge_stretches(pickled: bytes, group: int, onlookers: Read, panels: Read) -> Made:
    clusterer = pickle.loads(pickled)
    return judge_stretches(clusterer.bank, clusterer.settings.neighbours, onlookers(), panels())
