"""What a run added, changed and removed."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imagebatch.arrow import conform, mask, positions, same
from imagebatch.manifest.columns import ManifestColumns

OLD = "old_"


def changes(new: pa.Table, old: pa.Table, columns: ManifestColumns) -> pa.Table:
    """The keys, `change`, and each watched column as it is and, under `old_`, as it was."""
    keys, watched = list(columns.keys), list(columns.watched)
    new = new.select(keys + watched)
    old = conform(old, new.schema)
    numbers = positions(new, old, keys)
    before = old.take(numbers)

    is_added = mask(numbers.is_null())
    is_same = ~is_added
    for name in watched:
        is_same &= same(new[name], before[name]) | (mask(new[name].is_null()) & mask(before[name].is_null()))
    is_removed = np.ones(len(old), bool)
    is_removed[numbers.drop_null().to_numpy()] = False
    removed = old.filter(is_removed)

    now = pa.concat_tables([new.filter(~is_same), conform(removed.select(keys), new.schema)])
    before = pa.concat_tables([before.filter(~is_same), removed])
    kinds = pa.chunked_array([pc.if_else(is_added[~is_same], "added", "changed"), pa.repeat("removed", len(removed))])
    return pa.table(
        {name: now[name] for name in keys}
        | {"change": kinds}
        | {name: now[name] for name in watched}
        | {OLD + name: before[name] for name in watched}
    )
