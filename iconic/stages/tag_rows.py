"""From the entries of some tags to their verdicts: which are copies, which are junk, and which are the picks."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from iconic.picking.bank import Bank
from iconic.picking.copies import copy_groups
from iconic.picking.picks import NO_CLUSTER, Clusters, choose_picks
from iconic.picking.shortlist import Shortlist
from iconic.settings import ClusterSettings
from iconic.stages.clustered_rows import BANNED_EARLIER, BY_APPEARANCE, BY_MEANING, MEANING_VECTOR, Picking
from iconic.stages.past_shortlist import panels
from iconic.stages.tag_entries import JUNK, Entry, Verdict, each_tag, owner_numbers, stacked_cells
from iconic.stages.tag_meaning import Examiner, Meaning
from imagebatch.arrow import among, mask, same
from imagebatch.engine.parcels import Made, Note, Parcel
from imagebatch.errors import Status
from imagebatch.hashing import fingerprint
from imagebatch.manifest.edits import TIES
from imagebatch.storage.fetch import is_gone
from imagebatch.storage.overlap import overlapped
from imagebatch.storage.store import Storage

ALGORITHM = 2  # raise it when the same descriptors would give other verdicts; a test of known outputs insists
# With these, a photo keeps its last description and its place. Any other failure means that the picture is gone.
LIVE = (Status.OK, Status.UNAVAILABLE, Status.DENIED, Status.ARCHIVED)
TAGS_TOGETHER = 64  # whose picks are looked up at once
BANS_TOGETHER = 2000  # compared with a shortlist at once


class Tally(NamedTuple):
    """What a task tells the driver. All but the last two are counts of tags."""

    clustered: int = 0
    waiting: int = 0  # for the image-text model
    had_a_pick: int = 0  # in the last run; a waiting tag is counted once it has been judged
    lost_their_picks: int = 0
    picks_by_meaning_before: int = 0  # the last run's picks that the model had checked
    meaning_passes: int = 0

    @classmethod
    def total(cls, tallies: Sequence["Tally"]) -> "Tally":
        return cls(*map(sum, zip(*tallies)))


class Tie(NamedTuple):
    """A row of `TIES`: it makes a ban cover a copy of the banned photo."""

    key: str  # of the ban
    picture: str


@dataclass(frozen=True)
class Judged:
    """One tag's entries, and what came of them."""

    entries: Sequence[Entry]
    verdicts: dict[str, Verdict]  # by id; a banned photo needs none
    ties: list[Tie]
    is_new: bool = False  # false where the last run's verdicts stand
    waits: bool = False  # for the model, and so has no verdicts yet

    @property
    def name(self) -> str:
        return self.entries[0].tag

    @property
    def picks(self) -> list[Entry]:
        return [entry for entry in self.entries if self.verdicts.get(entry.image_id, Verdict()).is_iconic]


@dataclass(frozen=True)
class TagClusterer:
    """Judges whole tags, in a task."""

    bank: Bank
    settings: ClusterSettings
    storage: Storage
    meaning: Meaning | None = None
    looks_up_picks: bool = False  # the source may name photos that have been deleted

    @property
    def has_model(self) -> bool:
        return bool(self.meaning and self.meaning.files)

    @cached_property
    def _examiner(self) -> Examiner | None:
        return Examiner(self.meaning, self.storage) if self.meaning and self.has_model else None

    @cached_property
    def _setup(self) -> str:
        """The part of a recipe that is the same for every tag."""
        return fingerprint(ALGORITHM, self.bank.fingerprint, self.settings.in_recipe())

    def of_tags(self, table: pa.Table) -> Made:
        """One task's work, on `ENTRY` rows. Tags that need the model are handed on as "waiting", unless it is here."""
        is_photo, is_stretch = mask(table["image_id"].is_valid()), mask(table["stretch"].is_valid())
        stretches = defaultdict(set)
        for row in table.select(["tag", "stretch"]).filter(is_stretch).to_pylist():
            stretches[row["tag"]].add(row["stretch"])

        clustered = 0
        has_a_pick: set[str] = set()
        waiting: set[str] = set()
        tags = each_tag(table.filter(is_photo))
        while some := list(islice(tags, TAGS_TOGETHER)):
            judged = self._with_live_picks(some)
            has_a_pick |= {tag.name for tag in judged if tag.picks}
            waiting |= {tag.name for tag in judged if tag.waits}
            clustered += sum(tag.is_new for tag in judged)
            yield Parcel("verdicts", self._verdict_rows(judged))
            yield Parcel("ties", pa.Table.from_pylist([tie._asdict() for tag in judged for tie in tag.ties], TIES))
            for tag in judged:
                if tag.name in stretches:
                    yield from panels(tag.name, sorted(stretches[tag.name]), tag.entries, tag.verdicts)
        yield Parcel("waiting", table.filter(among(table["tag"], waiting)))

        last_picks = table.select(["tag", "before"]).filter(~is_photo & ~is_stretch)
        had_a_pick = set(last_picks["tag"].to_pylist()) - waiting
        was_by_meaning = same(pc.struct_field(last_picks["before"], "judged_by"), BY_MEANING)
        yield Note(
            Tally(
                clustered=clustered,
                waiting=len(waiting),
                had_a_pick=len(had_a_pick),
                lost_their_picks=len(had_a_pick - has_a_pick),
                picks_by_meaning_before=int(was_by_meaning.sum()),
                meaning_passes=len(self._examiner.vectors) if self._examiner else 0,
            )
        )

    def _verdict_rows(self, judged: Sequence[Judged]) -> pa.Table:
        vectors = self._examiner.vectors if self._examiner else {}
        rows = [
            {"image_id": entry.image_id, "tag": entry.tag, MEANING_VECTOR.name: vectors.get(entry.picture_hash)}
            | vars(tag.verdicts[entry.image_id])
            for tag in judged
            for entry in tag.entries
            if entry.image_id in tag.verdicts
        ]
        return pa.Table.from_pylist(rows, Picking.verdicts)

    def _with_live_picks(self, tags: list[list[Entry]]) -> list[Judged]:
        """Judge some tags. Where a pick proves to be gone from storage, all its tag is looked up and judged again."""
        was_missing = [entry for tag in tags for entry in tag if entry.before.left_out == Status.MISSING]
        still_gone = self._gone(was_missing)
        judged = [self.judge(_marked_missing(tag, still_gone)) for tag in tags]
        if self.looks_up_picks and (gone_picks := self._gone([pick for tag in judged for pick in tag.picks])):
            for number, tag in enumerate(tags):
                if any(pick.image_id in gone_picks for pick in judged[number].picks):
                    judged[number] = self.judge(_marked_missing(tag, self._gone(tag)))
        return judged

    def _gone(self, entries: Sequence[Entry]) -> set[str]:
        """The ids of those that are thought to be fine, but that storage no longer has."""
        entries = [entry for entry in entries if entry.status == Status.OK]
        answers = overlapped(lambda entry: is_gone(self.storage, str(entry.uri)), entries)
        return {entry.image_id for entry, answer in zip(entries, answers) if answer}

    def judge(self, entries: Sequence[Entry]) -> Judged:
        """The verdicts on one tag's entries, which are sorted by id."""
        banned = [entry for entry in entries if entry.ban is not None and entry.is_described_for(self.bank)]
        allowed = [entry for entry in entries if entry.ban is None]
        usable = self._usable(allowed)
        # A photo that is not usable is left out for its status. The others' verdicts replace these below.
        verdicts = {entry.image_id: Verdict(left_out=entry.status) for entry in allowed}

        # The last run's verdicts stand if nothing that they depend on has changed.
        captions = self.meaning.phrases.captions(entries[0].tag) if self.meaning and len(usable) > 1 else []
        recipe = self._recipe(usable, banned, captions)
        if all(entry.before.tag_recipe == recipe for entry in usable):
            return Judged(entries, verdicts | {entry.image_id: entry.before for entry in usable}, ties=[])

        banned_original = dict(_banned_copies(usable, banned))  # by the id of its copy
        ties = _ties(usable, banned_original)
        if captions and not self.has_model:
            return Judged(entries, {}, ties, waits=True)

        fresh = {
            image_id: Verdict(left_out=Status.BANNED, copy_of=original.image_id)
            for image_id, original in banned_original.items()
        }
        fresh |= self._clustered([entry for entry in usable if entry.image_id not in banned_original], captions)
        if self._examiner and any(entry.image_id in self._examiner.unread for entry in usable):
            recipe = fingerprint(recipe, "unfinished")  # so that the next run judges the tag again
        verdicts |= {image_id: replace(verdict, tag_recipe=recipe) for image_id, verdict in fresh.items()}
        return Judged(entries, verdicts, ties, is_new=True)

    def _usable(self, entries: Sequence[Entry]) -> list[Entry]:
        """Those that can be clustered. Gone photos stay only if no live one may be a pick, as a last resort."""
        described = [entry for entry in entries if entry.is_described_for(self.bank)]
        live = [entry for entry in described if entry.status in LIVE]
        return live if any(entry.eligible for entry in live) else described

    def _recipe(self, usable: Sequence[Entry], banned: Sequence[Entry], captions: Sequence[str]) -> str:
        """A fingerprint of all that a tag's verdicts depend on."""
        photos = [
            (e.image_id, e.looks, e.probability, e.flaw_score, e.eligible, e.pinned, e.owner, e.boost) for e in usable
        ]
        bans = [(entry.ban, entry.looks) for entry in banned]
        meaning = (self.meaning.identity, captions) if self.meaning and captions else None
        recipe = fingerprint(self._setup, photos, bans, meaning)
        # A pin has no effect until its photo can be read, and the tag must then be judged again.
        waiting_pins = [entry.image_id for entry in usable if entry.pinned and not _can_be_shown(entry)]
        return fingerprint(recipe, waiting_pins) if waiting_pins else recipe

    def _clustered(self, entries: Sequence[Entry], captions: Sequence[str]) -> dict[str, Verdict]:
        if not entries:
            return {}
        found = choose_picks(
            _shortlist(entries),
            self.bank,
            self.settings.max_picks,
            self.settings.neighbours,
            picks=self.settings.picks,
            picks_per_owner=self.settings.picks_per_owner,
            oracle=self._examiner.oracle(entries, captions) if self._examiner and captions else None,
        )
        return _verdicts_from(found, entries)


def _verdicts_from(found: Clusters, entries: Sequence[Entry]) -> dict[str, Verdict]:
    """By id."""
    is_junk = found.cluster == NO_CLUSTER
    is_original = found.original == np.arange(len(entries))
    cluster_sizes = np.bincount(found.cluster[is_original & ~is_junk])  # copies count once
    junk_share = float(is_junk.mean())

    verdicts = {}
    for photo, cluster in enumerate(found.cluster.tolist()):
        verdict = Verdict(
            is_iconic=photo in found.picks,
            copy_of=None if is_original[photo] else entries[found.original[photo]].image_id,
            support=float(found.support[photo]),
            relevance=None if found.relevance is None else float(found.relevance[photo]),
            judged_by=BY_APPEARANCE if found.relevance is None else BY_MEANING,
            tag_junk_share=junk_share,
        )
        if is_junk[photo]:
            verdict = replace(verdict, left_out=JUNK)
        else:
            size, similarity = int(cluster_sizes[cluster]), float(found.similarity[photo])
            verdict = replace(verdict, cluster=cluster, cluster_size=size, similarity=similarity)
        verdicts[entries[photo].image_id] = verdict
    return verdicts


def _marked_missing(entries: Sequence[Entry], gone: Collection[str]) -> list[Entry]:
    return [replace(entry, status=Status.MISSING) if entry.image_id in gone else entry for entry in entries]


def _can_be_shown(entry: Entry) -> bool:
    """A photo that cannot be read tonight stays a pick, but does not become one: it could get no thumbnail."""
    return entry.status == Status.OK or bool(entry.before.is_iconic)


def _shortlist(entries: Sequence[Entry]) -> Shortlist:
    eligible = np.array([entry.eligible for entry in entries])
    can_be_shown = eligible & np.array([_can_be_shown(entry) for entry in entries])
    eligible = can_be_shown if can_be_shown.any() else eligible
    return Shortlist(
        descriptors=stacked_cells([entry.descriptor for entry in entries], np.int8),
        signatures=stacked_cells([entry.signature for entry in entries], np.uint8),
        probability=np.array([entry.probability for entry in entries]),
        pixels=np.array([entry.pixels for entry in entries]),
        eligible=eligible,
        pinned=eligible & np.array([entry.pinned for entry in entries]),
        was_pick=np.array([bool(entry.before.is_iconic) for entry in entries]),
        flaw=np.array([entry.flaw_score or 0.0 for entry in entries]),
        owner=owner_numbers([entry.owner for entry in entries]),
        boost=_boosts(entries),
    )


def _boosts(entries: Sequence[Entry]) -> np.ndarray | None:
    """A blank is lower than any number."""
    if all(entry.boost is None for entry in entries):
        return None
    return np.nan_to_num(np.array([entry.boost for entry in entries], float), nan=-np.inf)


def _banned_copies(usable: Sequence[Entry], banned: Sequence[Entry]) -> Iterator[tuple[str, Entry]]:
    """The id of each photo that is a copy of a banned one, with that one."""
    for start in range(0, len(banned), BANS_TOGETHER):
        bans = banned[start : start + BANS_TOGETHER]
        groups = copy_groups(stacked_cells([entry.signature for entry in [*bans, *usable]], np.uint8)).tolist()
        ban_of_group = dict(zip(groups, bans))
        for entry, group in zip(usable, groups[len(bans) :]):
            if group in ban_of_group:
                yield entry.image_id, ban_of_group[group]


def _ties(usable: Sequence[Entry], banned_original: Mapping[str, Entry]) -> list[Tie]:
    """One for each copy of a banned photo, where the ban has a key and the copy a known picture."""
    ties = []
    for entry in usable:
        original = banned_original.get(entry.image_id)
        if original and original.ban != BANNED_EARLIER and entry.picture_hash:
            ties.append(Tie(str(original.ban), entry.picture_hash))
    return ties
