"""Copies of one photo: resized, recompressed, mirrored, slightly cropped, retouched, made grey or given a border.

They are known by their signatures, which are tiny copies of them (see `signatures`). A glance at a still smaller
copy proposes a few pairs for each photo, and `same_picture` checks each pair closely.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from iconic.picking.same_picture import Picture, are_same
from iconic.picking.signatures import LAYOUT, is_greyscale, signature, unpack
from iconic.picking.vectors import blocks, largest, unit

__all__ = ["SIGNATURE_LENGTH", "copy_groups", "signature"]

SIGNATURE_LENGTH = LAYOUT.itemsize
COARSE_SIDE = 6  # cells, each wider than a slight crop moves the picture
COARSE_MATCH = 0.6  # the correlation from which a pair is worth a check
CLOSE_MATCH = 0.95  # the same in a search of all tags, where millions of photos pass the first
PROPOSALS = 8  # a photo, so that the checks grow with the tag and not with its pairs
PICTURES_KEPT = 512  # unpacked, at about 35 kB each


class _Proposal(NamedTuple):
    """Two photos that may be copies."""

    photo: int
    other: int
    mirrored: bool  # whether one must be mirrored to match


def copy_groups(signatures: np.ndarray) -> np.ndarray:
    """(photos,) labels, the same for copies, from (photos, length) signatures. They count up from zero."""
    # Exact copies are set aside first, or they would crowd the others out of the proposals.
    distinct, place = np.unique(_first_identical(signatures), return_inverse=True)
    _, labels = np.unique(_first_of_group(unpack(signatures[distinct])), return_inverse=True)
    return labels[place]


def _first_identical(signatures: np.ndarray) -> list[int]:
    """For each photo, the first that has the very same signature."""
    first_with: dict[bytes, int] = {}
    return [first_with.setdefault(row.tobytes(), photo) for photo, row in enumerate(signatures)]


def _first_of_group(records: np.ndarray) -> np.ndarray:
    """For each photo, the first that a chain of copies links it to."""
    is_grey = is_greyscale(records["colour"])
    group = np.arange(len(records))  # each photo starts alone, and a group is known by its first photo
    group_has_colour = ~is_grey

    @lru_cache(PICTURES_KEPT)
    def picture(photo: int) -> Picture:
        return _picture(records[photo])

    def holds(pair: _Proposal) -> bool:
        other = picture(pair.other)
        return are_same(picture(pair.photo), other.mirrored if pair.mirrored else other)

    def join(pair: _Proposal) -> None:
        first, last = sorted((group[pair.photo], group[pair.other]))
        group[group == last] = first
        group_has_colour[first] |= group_has_colour[last]

    proposals = list(dict.fromkeys(_proposals(records["grey"])))  # most come up twice, once for each photo
    # Colour is joined with colour first, and greyscale with greyscale.
    for pair in proposals:
        if is_grey[pair.photo] == is_grey[pair.other] and group[pair.photo] != group[pair.other] and holds(pair):
            join(pair)
    # A greyscale picture may match one product in two colours. It joins only the first, or it would join them.
    for pair in proposals:
        if group_has_colour[group[pair.photo]] != group_has_colour[group[pair.other]] and holds(pair):
            join(pair)
    return group


def _picture(record: np.ndarray) -> Picture:
    return Picture(record["grey"], record["colour"])


def _proposals(greys: np.ndarray) -> Iterator[_Proposal]:
    """For each of the (photos, side, side) pictures, the few most like it at a glance, most alike first."""
    count, upright_then_mirrored = len(greys), _at_a_glance(greys)
    for rows in blocks(count):
        correlation = upright_then_mirrored[rows] @ upright_then_mirrored.T
        for half in (correlation[:, :count], correlation[:, count:]):
            np.fill_diagonal(half[:, rows], -1)  # a photo is no copy of itself
        for photo, other, mirrored in _best_matches(correlation, rows, COARSE_MATCH):
            yield _Proposal(min(photo, other), max(photo, other), mirrored)


def _best_matches(correlation: np.ndarray, rows: slice, least: float) -> Iterator[_Proposal]:
    """For each photo in `rows`, the few others that correlate most with it, and by more than `least`.

    `correlation` is (rows, 2 * others): with each of the others upright, and then with each mirrored.
    """
    others = correlation.shape[1] // 2
    columns, values = largest(correlation, min(PROPOSALS, 2 * others))
    for row, place in np.argwhere(values > least).tolist():
        mirrored, other = divmod(int(columns[row, place]), others)
        yield _Proposal(rows.start + row, other, bool(mirrored))


def _at_a_glance(greys: np.ndarray) -> np.ndarray:
    """(2 * photos, cells) unit vectors of the (photos, side, side) pictures: all upright, then all mirrored."""
    size = COARSE_SIDE, COARSE_SIDE
    coarse = np.array([cv2.resize(grey, size, interpolation=cv2.INTER_AREA) for grey in greys], np.float32)
    coarse -= coarse.mean((1, 2), keepdims=True)
    return unit(np.concatenate([coarse, coarse[..., ::-1]]).reshape(2 * len(greys), -1))


def copies_of(wanted: Sequence[bytes], others: Sequence[bytes]) -> dict[int, int]:
    """From the place of each of `others` that is a copy of a `wanted` picture, to the place of that picture.

    Both are signatures, and those of an older kind match none. This is for searching a whole collection, so it
    follows up only close matches, and may miss a cropped copy.
    """
    wanted_places, originals = _of_our_length(wanted)
    other_places, suspects = _of_our_length(others)
    if not len(originals) or not len(suspects):
        return {}
    originals_both_ways = _at_a_glance(originals["grey"])
    suspects_upright = _at_a_glance(suspects["grey"])[: len(suspects)]
    found: dict[int, int] = {}
    for rows in blocks(len(suspects)):
        correlation = suspects_upright[rows] @ originals_both_ways.T
        for suspect, original, mirrored in _best_matches(correlation, rows, CLOSE_MATCH):
            picture = _picture(originals[original])
            if are_same(_picture(suspects[suspect]), picture.mirrored if mirrored else picture):
                found.setdefault(other_places[suspect], wanted_places[original])
    return found


def _of_our_length(signatures: Sequence[bytes]) -> tuple[list[int], np.ndarray]:
    """The places of the signatures that are of today's kind, and those signatures as records."""
    places = [place for place, signature in enumerate(signatures) if len(signature) == SIGNATURE_LENGTH]
    joined = np.frombuffer(bytearray().join(signatures[place] for place in places), np.uint8)
    return places, unpack(joined.reshape(len(places), SIGNATURE_LENGTH))
