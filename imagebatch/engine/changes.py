"""What a run added, changed and removed."""

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as f


def changes(new: DataFrame, old: DataFrame, keys: Sequence[str], watched: Sequence[str]) -> DataFrame:
    """The keys, `change`, and each watched column as it is and, under `old_`, as it was."""
    hashed = f.xxhash64(*keys).alias("hash")  # the join sorts by this first, which is far quicker than by a struct
    now, before = (
        rows.select(hashed, f.struct(*keys).alias("key"), f.struct(*watched).alias(name))  # a struct's nulls are equal
        for rows, name in ((new, "now"), (old, "before"))
    )
    differing = now.join(before, ["hash", "key"], "full").where("NOT now <=> before")
    change = f.expr("CASE WHEN before IS NULL THEN 'added' WHEN now IS NULL THEN 'removed' ELSE 'changed' END")
    were = (f.col(f"before.{name}").alias(f"old_{name}") for name in watched)
    return differing.select("key.*", change.alias("change"), "now.*", *were)
