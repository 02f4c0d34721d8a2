"""What a tag's task knows of each photo, and what it says of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

import msgspec
import numpy as np
import pyarrow as pa

from iconic.picking.bank import Bank
from iconic.picking.copies import SIGNATURE_LENGTH
from imagebatch.arrow import run_starts
from imagebatch.hashing import digest

JUNK = "junk"
ROWS_AT_ONCE = 256  # made into Python objects, so that a task does not hold all of its tags twice


@dataclass(frozen=True)
class Verdict:
    """What is decided of one photo in one tag: the manifest's columns of these names."""

    is_iconic: bool | None = False
    cluster: int | None = None
    left_out: str | None = None
    copy_of: str | None = None
    cluster_size: int | None = None
    similarity: float | None = None
    support: float | None = None
    relevance: float | None = None
    judged_by: str | None = None
    tag_junk_share: float | None = None
    tag_recipe: str | None = None  # a fingerprint of all that the verdict depends on


@dataclass(frozen=True)
class Entry:
    """One photo in one tag: a row of `clustered_rows.ENTRY`."""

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
    flaw_score: float | None = None  # a ranking by an older release has none
    owner: str | None = None
    boost: float | None = None
    meaning_vector: bytes | None = None

    @property
    def looks(self) -> str:
        """A fingerprint of its description."""
        return digest((self.descriptor or b"") + (self.signature or b""))

    def is_described_for(self, bank: Bank) -> bool:
        """A photo that cannot be read may have no description, or an old one of another kind."""
        lengths = len(self.descriptor or b""), len(self.signature or b"")
        return lengths == (bank.descriptors.shape[1], SIGNATURE_LENGTH)


def each_tag(table: pa.Table) -> Iterator[list[Entry]]:
    """The entries of one tag at a time, sorted by id."""
    table = table.sort_by([("tag", "ascending"), ("image_id", "ascending")])
    bounds = [*np.flatnonzero(run_starts(table["tag"])).tolist(), len(table)]
    rows = (row for batch in table.to_batches(ROWS_AT_ONCE) for row in batch.to_pylist())
    for start, end in pairwise(bounds):
        yield msgspec.convert(list(islice(rows, end - start)), list[Entry])


def stacked_cells(cells: Sequence[bytes | None], kind: type) -> np.ndarray:
    """(cells, length) values of the NumPy type `kind`, from cells of bytes that are all of one length."""
    return np.frombuffer(bytearray().join(cell or b"" for cell in cells), kind).reshape(len(cells), -1)


def owner_numbers(owners: Sequence[str | None]) -> np.ndarray | None:
    """(photos,): a number for each owner, and one of its own for a photo that has none. None if no photo has one."""
    if not any(owners):
        return None
    numbers: dict[str | int, int] = {}
    return np.array([numbers.setdefault(owner or place, len(numbers)) for place, owner in enumerate(owners)])
