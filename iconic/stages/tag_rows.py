"""From the entries of some tags to their verdicts: which are copies, which are junk, and which are the picks."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise

import msgspec
import numpy as np
import pyarrow as pa

from iconic.picking.bank import Bank
from iconic.picking.copies import SIGNATURE_LENGTH, copy_groups
from iconic.picking.picks import NO_CLUSTER, Shortlist, choose_picks
from iconic.settings import ClusterSettings
from iconic.stages.clustered_rows import BANNED_EARLIER, Picking
from imagebatch.arrow import mask, run_starts
from imagebatch.engine.workers import Made, Note, Parcel
from imagebatch.errors import Status
from imagebatch.hashing import digest, fingerprint
from imagebatch.manifest.edits import TIES
from imagebatch.storage.fetch import is_gone
from imagebatch.storage.overlap import overlapped
from imagebatch.storage.store import Storage

ALGORITHM = 1  # raise it when the same descriptors would give other verdicts; a test of known outputs insists
# With these, a photo keeps its last description and its place. Any other failure means that the picture is gone.
LIVE = (Status.OK, Status.UNAVAILABLE, Status.DENIED, Status.ARCHIVED)
TAGS_TOGETHER = 64  # whose picks are looked up at once
BANS_TOGETHER = 2000  # compared with a shortlist at once


@dataclass(frozen=True)
class Verdict:
    is_iconic: bool | None = False
    cluster: int | None = None
    left_out: str | None = None
    copy_of: str | None = None
    cluster_size: int | None = None
    similarity: float | None = None
    support: float | None = None
    tag_junk_share: float | None = None
    tag_recipe: str | None = None


@dataclass(frozen=True)
class Entry:
    image_id: str
    tag: str
    uri: str | None
    picture_hash: str | None
    status: str
    ban: str | None  # the key of the edit that bans it
    descriptor: bytes | None
    signature: bytes | None
    probability: float | None
    pixels: int | None
    eligible: bool
    pinned: bool
    before: Verdict  # in the last run

    @property
    def looks(self) -> str:
        return digest((self.descriptor or b"") + (self.signature or b""))


@dataclass(frozen=True)
class Judged:
    """One tag."""

    entries: Sequence[Entry]
    verdicts: dict[str, Verdict]  # by id; a banned photo needs none
    ties: list[dict[str, str]]  # of bans to the copies that were found
    is_new: bool

    @property
    def picks(self) -> list[Entry]:
        return [entry for entry in self.entries if self.verdicts.get(entry.image_id, Verdict()).is_iconic]


@dataclass(frozen=True)
class TagClusterer:
    bank: Bank
    settings: ClusterSettings
    storage: Storage
    looks_up_picks: bool = False  # the source may name photos that have been deleted

    def of_tags(self, table: pa.Table) -> Made:
        is_photo = mask(table["image_id"].is_valid())
        had_a_pick, has_a_pick = set(table["tag"].filter(~is_photo).to_pylist()), set()
        tags, clustered = _each_tag(table.filter(is_photo)), 0
        while some := list(islice(tags, TAGS_TOGETHER)):
            judged = self._with_live_picks(some)
            has_a_pick |= {tag.entries[0].tag for tag in judged if tag.picks}
            clustered += sum(tag.is_new for tag in judged)
            rows = [
                {"image_id": image_id, "tag": tag.entries[0].tag} | vars(verdict)
                for tag in judged
                for image_id, verdict in tag.verdicts.items()
            ]
            yield Parcel("verdicts", pa.Table.from_pylist(rows, Picking.verdicts))
            yield Parcel("ties", pa.Table.from_pylist([tie for tag in judged for tie in tag.ties], TIES))
        yield Note(
            Counter(tags_clustered=clustered, tags_before=len(had_a_pick), tags_lost=len(had_a_pick - has_a_pick))
        )

    def _with_live_picks(self, tags: list[list[Entry]]) -> list[Judged]:
        """Where a pick proves to be gone from storage, its whole tag is looked up and judged again."""
        gone = self._gone([entry for tag in tags for entry in tag if entry.before.left_out == Status.MISSING])
        judged = [self.judge(_marked_missing(tag, gone)) for tag in tags]
        if self.looks_up_picks and (gone_picks := self._gone([pick for tag in judged for pick in tag.picks])):
            for number, tag in enumerate(tags):
                if any(pick.image_id in gone_picks for pick in judged[number].picks):
                    judged[number] = self.judge(_marked_missing(tag, self._gone(tag)))
        return judged

    def _gone(self, entries: Sequence[Entry]) -> set[str]:
        entries = [entry for entry in entries if entry.status == Status.OK]
        answers = overlapped(lambda entry: is_gone(self.storage, str(entry.uri)), entries)
        return {entry.image_id for entry, answer in zip(entries, answers) if answer}

    def judge(self, entries: Sequence[Entry]) -> Judged:
        """One tag's entries, sorted by id. The last run's verdicts stand if nothing that they depend on has changed."""
        banned = [entry for entry in entries if entry.ban is not None and self._is_described(entry)]
        allowed = [entry for entry in entries if entry.ban is None]
        usable = [entry for entry in allowed if self._is_described(entry)]
        if any(entry.status in LIVE and entry.eligible for entry in usable):  # else a gone pick is better than none
            usable = [entry for entry in usable if entry.status in LIVE]
        verdicts = {entry.image_id: Verdict(left_out=entry.status) for entry in allowed}

        recipe = self._recipe(usable, banned)
        if all(entry.before.tag_recipe == recipe for entry in usable):
            return Judged(entries, verdicts | {entry.image_id: entry.before for entry in usable}, [], is_new=False)
        copies = dict(_banned_copies(usable, banned))
        fresh = {image_id: Verdict(left_out=Status.BANNED, copy_of=ban.image_id) for image_id, ban in copies.items()}
        fresh |= self._clustered([entry for entry in usable if entry.image_id not in copies])
        ties = [
            {"key": str(copies[entry.image_id].ban), "picture": entry.picture_hash}
            for entry in usable
            if entry.image_id in copies and entry.picture_hash and copies[entry.image_id].ban != BANNED_EARLIER
        ]
        verdicts |= {image_id: replace(verdict, tag_recipe=recipe) for image_id, verdict in fresh.items()}
        return Judged(entries, verdicts, ties, is_new=True)

    def _is_described(self, entry: Entry) -> bool:
        """A photo that cannot be read may have no description, or an old one of another kind."""
        lengths = len(entry.descriptor or b""), len(entry.signature or b"")
        return lengths == (self.bank.descriptors.shape[1], SIGNATURE_LENGTH)

    def _recipe(self, usable: Sequence[Entry], banned: Sequence[Entry]) -> str:
        photos = [(entry.image_id, entry.looks, entry.probability, entry.eligible, entry.pinned) for entry in usable]
        bans = [(entry.ban, entry.looks) for entry in banned]
        return fingerprint(ALGORITHM, self.bank.fingerprint, self.settings.in_recipe(), photos, bans)

    def _clustered(self, entries: Sequence[Entry]) -> dict[str, Verdict]:
        if not entries:
            return {}
        found = choose_picks(_shortlist(entries), self.bank, self.settings.max_picks, self.settings.neighbours)
        is_junk, is_original = found.cluster == NO_CLUSTER, found.original == np.arange(len(entries))
        sizes, junk_share = np.bincount(found.cluster[is_original & ~is_junk]), float(is_junk.mean())

        def verdict(photo: int, cluster: int) -> Verdict:
            common = Verdict(
                is_iconic=photo in found.picks,
                copy_of=None if is_original[photo] else entries[found.original[photo]].image_id,
                support=float(found.support[photo]),
                tag_junk_share=junk_share,
            )
            if is_junk[photo]:
                return replace(common, left_out="junk")
            return replace(
                common, cluster=cluster, cluster_size=int(sizes[cluster]), similarity=float(found.similarity[photo])
            )

        return {
            entries[photo].image_id: verdict(photo, cluster) for photo, cluster in enumerate(found.cluster.tolist())
        }


def _each_tag(table: pa.Table) -> Iterator[list[Entry]]:
    table = table.sort_by([("tag", "ascending"), ("image_id", "ascending")])
    bounds = [*np.flatnonzero(run_starts(table["tag"])).tolist(), len(table)]
    rows = (row for batch in table.to_batches(256) for row in batch.to_pylist())
    for start, end in pairwise(bounds):
        yield msgspec.convert(list(islice(rows, end - start)), list[Entry])


def _marked_missing(entries: Sequence[Entry], gone: Collection[str]) -> list[Entry]:
    return [replace(entry, status=Status.MISSING) if entry.image_id in gone else entry for entry in entries]


def _stacked(cells: Sequence[bytes | None], kind: type) -> np.ndarray:
    return np.frombuffer(bytearray().join(cell or b"" for cell in cells), kind).reshape(len(cells), -1)


def _shortlist(entries: Sequence[Entry]) -> Shortlist:
    was_pick = np.array([bool(entry.before.is_iconic) for entry in entries])
    eligible = np.array([entry.eligible for entry in entries])
    # A photo that cannot be read tonight stays a pick, but does not become one: it could get no thumbnail.
    can_be_shown = eligible & (was_pick | np.array([entry.status == Status.OK for entry in entries]))
    eligible = can_be_shown if can_be_shown.any() else eligible
    return Shortlist(
        descriptors=_stacked([entry.descriptor for entry in entries], np.int8),
        signatures=_stacked([entry.signature for entry in entries], np.uint8),
        probability=np.array([entry.probability for entry in entries]),
        pixels=np.array([entry.pixels for entry in entries]),
        eligible=eligible,
        pinned=eligible & np.array([entry.pinned for entry in entries]),
        was_pick=was_pick,
    )


def _banned_copies(usable: Sequence[Entry], banned: Sequence[Entry]) -> Iterator[tuple[str, Entry]]:
    """The id of each photo that is a copy of a banned one, with that one."""
    for start in range(0, len(banned), BANS_TOGETHER):
        bans = banned[start : start + BANS_TOGETHER]
        groups = copy_groups(_stacked([entry.signature for entry in [*bans, *usable]], np.uint8)).tolist()
        ban_of_group = dict(zip(groups, bans))
        for entry, group in zip(usable, groups[len(bans) :]):
            if group in ban_of_group:
                yield entry.image_id, ban_of_group[group]
