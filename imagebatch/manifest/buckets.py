"""A manifest is cut into buckets by a hash of the id: one file and one task each.

A photo's rows are then always in the same bucket, so a task compares tonight's photos with one file of the last
run, and no stored row is shuffled.
"""

import math
import zlib

import numpy as np
import pyarrow as pa

from imagebatch.arrow import Column

BUCKET_BYTES = 48 << 20  # in memory; a task holds about four times this at its peak
ROWS_WORTH_A_TASK = 20_000  # under this, starting a task takes longer than its work
# Changing the number of buckets moves every row, so it waits until they are this far from the right size.
MOST_OVERFULL = 1.5  # times `BUCKET_BYTES`
MOST_EMPTY = 8  # times the number of buckets that is wanted


def text_hashes(texts: Column) -> np.ndarray:
    """CRC-32, which every release and machine computes alike."""
    encoded = texts.fill_null("").cast(pa.binary()).to_numpy(zero_copy_only=False)
    return np.fromiter(map(zlib.crc32, encoded), np.int64, len(encoded))


def by_hash(column: str, groups: int, table: pa.Table) -> np.ndarray:
    """The group of each row, which is the same for rows with the same text in `column`."""
    return text_hashes(table[column]) % groups if groups > 1 else np.zeros(len(table), np.int64)


def bucket_count(rows: int, size: int, cores: int, current: int | None = None) -> int:
    """How many buckets to give a manifest of `rows` rows and `size` bytes. The last run's had `current`."""
    needed = max(math.ceil(size / BUCKET_BYTES), 1)
    wanted = max(needed, min(cores, rows // ROWS_WORTH_A_TASK))
    if current and needed <= current * MOST_OVERFULL and current <= wanted * MOST_EMPTY:
        return current
    return wanted
