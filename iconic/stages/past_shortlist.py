"""With --judge-all, the rest of a tag is judged in stretches, each by a task that gets the shortlist as a panel."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec
import numpy as np
import pyarrow as pa

from iconic.picking.bank import Bank
from iconic.picking.onlookers import Standing, judge_onlookers
from iconic.picking.picks import NO_CLUSTER
from iconic.stages.clustered_rows import PANEL, Picking
from iconic.stages.tag_entries import JUNK, Entry, Verdict, each_tag, owner_numbers, stacked_cells
from imagebatch.arrow import same
from imagebatch.engine.parcels import Made, Parcel
from imagebatch.hashing import fingerprint


class Juror(msgspec.Struct):
    """A distinct photo of the shortlist."""

    descriptor: bytes | None
    owner: str | None
    verdict: Verdict


def panels(tag: str, stretches: Sequence[int], entries: Sequence[Entry], verdicts: dict[str, Verdict]) -> Made:
    judged = ((entry, verdicts.get(entry.image_id, Verdict())) for entry in entries)
    jurors = [
        Juror(entry.descriptor, entry.owner, verdict)
        for entry, verdict in judged
        if verdict.support is not None and verdict.copy_of is None
    ]
    packed = msgspec.msgpack.encode(jurors)
    for stretch in stretches if jurors else ():
        yield Parcel("panels", pa.table([[tag], [stretch], [packed]], schema=PANEL))


def judge_stretches(bank: Bank, neighbours: int, onlookers: pa.Table, panel_rows: pa.Table) -> Made:
    panel_of = {(row["tag"], row["stretch"]): row["jurors"] for row in panel_rows.to_pylist()}
    for stretch in onlookers["stretch"].unique().to_pylist():
        for entries in each_tag(onlookers.filter(same(onlookers["stretch"], stretch))):
            if packed := panel_of.get((entries[0].tag, stretch)):
                jurors = msgspec.msgpack.decode(packed, type=list[Juror])
                described = [entry for entry in entries if entry.is_described_for(bank)]
                rows = [
                    {"image_id": entry.image_id, "tag": entry.tag} | vars(verdict)
                    for entry, verdict in _verdicts(described, jurors, bank, neighbours)
                ]
                yield Parcel("verdicts", pa.Table.from_pylist(rows, Picking.verdicts))


def _verdicts(
    entries: Sequence[Entry], jurors: Sequence[Juror], bank: Bank, neighbours: int
) -> Iterator[tuple[Entry, Verdict]]:
    """A photo's last verdict stands while it and its shortlist are the same."""
    of_tag = jurors[0].verdict
    recipes = {entry.image_id: fingerprint(of_tag.tag_recipe, entry.looks, entry.owner) for entry in entries}
    yield from ((entry, entry.before) for entry in entries if entry.before.tag_recipe == recipes[entry.image_id])
    if not (entries := [entry for entry in entries if entry.before.tag_recipe != recipes[entry.image_id]]):
        return

    verdicts = [juror.verdict for juror in jurors]
    panel = Standing(
        cluster=np.array([NO_CLUSTER if verdict.cluster is None else verdict.cluster for verdict in verdicts]),
        support=np.array([verdict.support for verdict in verdicts]),
        relevance=np.array([verdict.relevance for verdict in verdicts], float),
    )
    everyone: list[Juror | Entry] = [*jurors, *entries]
    descriptors = stacked_cells([photo.descriptor for photo in everyone], np.int8)
    found = judge_onlookers(descriptors, owner_numbers([photo.owner for photo in everyone]), panel, bank, neighbours)
    common = Verdict(judged_by=of_tag.judged_by, tag_junk_share=of_tag.tag_junk_share)
    for entry, cluster, support, relevance in zip(entries, *(values.tolist() for values in found)):
        verdict = replace(
            common,
            support=support,
            relevance=None if np.isnan(relevance) else relevance,
            tag_recipe=recipes[entry.image_id],
        )
        yield entry, replace(verdict, left_out=JUNK) if cluster == NO_CLUSTER else replace(verdict, cluster=cluster)
