"""From one tag's shortlisted manifest rows to the same rows with their clusters."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from iconic.picking.bank import Bank
from iconic.picking.picks import NO_CLUSTER, Shortlist, choose_picks
from iconic.settings import ClusterSettings
from imagebatch.cells import Row
from imagebatch.hashing import digest, fingerprint

VERDICT = pa.schema(
    [
        ("cluster", pa.int32()),
        ("is_iconic", pa.bool_()),
        ("left_out", pa.string()),
        ("copy_of", pa.string()),
        ("cluster_size", pa.int32()),
        ("similarity", pa.float32()),
        ("support", pa.float32()),
        ("tag_junk_share", pa.float32()),
        ("tag_recipe", pa.string()),
    ]
)


@dataclass(frozen=True)
class TagClusterer:
    bank: Bank
    settings: ClusterSettings

    def __call__(self, rows: list[Row]) -> list[Row]:
        """Each row has `pinned`, and last run's verdict in `before`. They come sorted by id."""
        usable, unusable = [], []
        for row in rows:  # a photo that cannot be read may have no descriptor, or an old one of other cues
            if len(row["descriptor"] or b"") == self.bank.descriptors.shape[1]:
                usable.append(row)
            else:
                unusable.append(row | {"is_iconic": False, "left_out": row["status"]})
        inputs = [
            (
                row["image_id"],
                digest(row["descriptor"] + row["signature"]),
                row["probability"],
                row["eligible"],
                row["pinned"],
            )
            for row in usable
        ]
        recipe = fingerprint(self.bank.fingerprint, self.settings.max_picks, self.settings.neighbours, inputs)
        if all(row["before"] and row["before"]["tag_recipe"] == recipe for row in usable):
            return [row | row["before"] for row in usable] + unusable
        verdicts = self._verdicts(usable)
        return [
            row | new | {"tag_recipe": recipe, "clustered_now": True} for row, new in zip(usable, verdicts)
        ] + unusable

    def _verdicts(self, rows: list[Row]) -> list[Row]:
        shortlist = Shortlist(
            descriptors=np.stack([np.frombuffer(row["descriptor"], np.int8) for row in rows]),
            signatures=np.stack([np.frombuffer(row["signature"], np.uint8) for row in rows]),
            probability=np.array([row["probability"] for row in rows]),
            pixels=np.array([row["photo_width"] * row["photo_height"] for row in rows]),
            eligible=np.array([row["eligible"] for row in rows]),
            pinned=np.array([row["pinned"] and row["eligible"] for row in rows]),
            was_pick=np.array([bool(row["before"] and row["before"]["is_iconic"]) for row in rows]),
        )
        found = choose_picks(shortlist, self.bank, self.settings.max_picks, self.settings.neighbours)
        is_junk, is_original = found.cluster == NO_CLUSTER, found.original == np.arange(len(rows))
        sizes, junk_share = np.bincount(found.cluster[is_original & ~is_junk]), float(is_junk.mean())
        return [
            {
                "is_iconic": index in found.picks,
                "copy_of": None if is_original[index] else rows[found.original[index]]["image_id"],
                "support": float(found.support[index]),
                "tag_junk_share": junk_share,
            }
            | (
                {"left_out": "junk"}
                if is_junk[index]
                else {
                    "cluster": cluster,
                    "cluster_size": int(sizes[cluster]),
                    "similarity": float(found.similarity[index]),
                }
            )
            for index, cluster in enumerate(found.cluster.tolist())
        ]
