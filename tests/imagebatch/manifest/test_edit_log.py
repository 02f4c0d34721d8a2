"""Edits add up, in whatever order they are given."""

import gzip
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from imagebatch import BadInput, Storage
from imagebatch.outputs.decisions import Decisions
from imagebatch.outputs.runs import Output
from tests.support.runs import write

TIMED = "image_id,action,edited_at,removed\n"


@pytest.fixture
def banned(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def night(*overrides):
        decisions = Decisions.tonight(output := Output(Storage(), str(tmp_path / "out")), overrides)
        decisions.save(output)
        return "".join(sorted(decisions.overrides.edits["image_id"].to_pylist()))

    return night


def test_downloads_add_to_a_whole_table_which_is_still_read(banned):
    write("table.csv", "image_id,action,who\na,ban,Ann\nb,ban,\n")
    write("new.csv", f"{TIMED}a,ban,2020-01-01T00:00:00Z,true\nc,ban,2020-01-01 01:00:00+01:00,false\n")
    assert (banned("table.csv"), banned("new.csv")) == ("ab", "bc")
    os.remove("new.csv")
    write("table.csv", "image_id,action\na,ban\nd,ban\n")
    assert banned() == "cd"
    write("table.csv", "image_id,action\n")
    assert banned() == "c"
    write("table.csv", "image_id,action\na,ban\n")  # typed in again, and so later than its removal
    assert (banned(), banned("none"), banned()) == ("ac", "", "")


def test_a_download_saved_over_the_whole_table_loses_none_of_it(banned, tmp_path):
    write("o.csv", "image_id,action,who\na,ban,Ann\n")
    banned("o.csv")
    write("o.csv", f"{TIMED}b,ban,2020-01-01,\n")
    assert banned() == "ab"
    assert Decisions.stored(Output(Storage(), str(tmp_path / "out"))).log["notes"].to_pylist() == ["who: Ann", None]


def test_in_a_folder_the_latest_wins_whatever_the_files_names(banned):
    write("edits/1.csv", f"{TIMED}a,ban,2020-02-02,TRUE\nb,ban,2020-02-02,\n")
    write("edits/2.csv", f"{TIMED}a,ban,2020-01-01,\nb,ban,2020-01-01,yes\n")
    assert banned("edits") == "b"
    write("edits/3.csv", f"{TIMED}c,ban,02/01/2020,\n")
    with pytest.raises(BadInput, match="edited_at must be a time"):
        banned()


def test_a_folder_gives_every_table_that_could_be_passed_alone(banned):
    write("edits/a.csv.gz", gzip.compress(b"image_id,action\na,ban\n"))
    write("edits/b.ndjson", '{"image_id": "b", "action": "ban"}\n')
    pq.write_table(pa.table({"image_id": ["c"], "action": ["ban"]}), "edits/c.pq")
    for name in ("notes.txt", "notes.json", "~$open.csv", ".hidden.csv"):
        write(f"edits/{name}", "not a table of edits")
    assert banned("edits") == "abc"


def test_a_row_typed_into_a_download_does_not_drop_the_whole_table(banned):
    write("table.csv", "image_id,action\na,ban\n")
    banned("table.csv")
    write("new.csv", f"{TIMED}b,ban,2020-01-01,\n,,,\nc,ban,,\n")
    with pytest.raises(BadInput, match="entry 2: it has no edited_at"):
        banned("new.csv")
    write("new.csv", f"{TIMED}b,ban,2020-01-01,\n,,,\nc,ban,2020-01-01,\n")
    assert banned("new.csv") == "abc"
