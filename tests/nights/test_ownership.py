"""We delete and overwrite only what is ours, wherever the output lies now."""

import errno
import os
import shutil
from pathlib import Path

import pytest

from imagebatch.storage import store
from tests.support.pictures import small_photo, write_photos
from tests.support.runs import latest, manifest, published, record, thumbnails_under, write

NIGHT = "thumbnails --input photos --size 32x32"
PUBLIC = f"{NIGHT} --thumbnail-root public"


@pytest.fixture(autouse=True)
def photos(command):
    return write_photos(Path("photos"), 3)


def test_a_users_files_survive_wherever_they_lie_in_an_output(command):
    command(f"{NIGHT} --output out")
    folders = ["sample", "sample/files/ab", "sample/runs", "files/ab", "journal", "index", "leases"]
    folders += [f"runs/{latest('out').name}", f"runs/{latest('out').name}/manifest/_mine"]
    mine = [write(f"out/{folder}/{'ab' * 20}.jpg", "mine") for folder in folders]
    for line in (f"{NIGHT} --sample 2", f"{NIGHT} --sample 1", NIGHT, "forget things/000.jpg", "prune --keep 1"):
        command(f"{line} --output out")
    assert all(path.read_text() == "mine" for path in mine)


def test_forget_leaves_what_a_carried_column_names(command, photos):
    command(f"{NIGHT} --output other")
    theirs = manifest("other")["thumbnail_uri"][0]
    write("t.csv", f"id,path,thumbnail_uri,copy_of\na,photos/things/000.jpg,{theirs},\nb,photos/things/001.jpg,,a\n")
    command("rank --input t.csv --output out --carry thumbnail_uri --carry copy_of")
    command("forget --output out a")
    assert os.path.exists(theirs) and manifest("out")[["image_id", "copy_of"]].values.tolist() == [["b", "a"]]


@pytest.mark.parametrize("name", ["LATEST", "forgotten.json", "sample/LATEST"])
def test_a_folder_with_a_file_of_one_of_our_names_is_refused(command, name):
    path = write(f"out/{name}", "[]")
    command(f"{NIGHT} --output out --sample 1", 2)
    assert path.read_text() == "[]"


def test_an_output_that_is_its_source_is_refused_by_any_name(command):
    os.symlink("photos", "link")
    for line in ("run --input photos --output photos", "rank --input photos --output link"):
        command(line, 2)
    assert os.listdir("photos") == ["things"]


def test_an_output_among_the_photos_hides_none_and_adds_none(command):
    for number, folder in enumerate(["sample", "files", "ab", "runs", "index"], 10):
        write(f"photos/things/{folder}/a.jpg", small_photo(number))
    for _ in range(2):
        command(f"{NIGHT} --output photos/things")
        assert (record("photos/things")["counts"]["ok"], record("photos/things")["counts"]["rows"]) == (8, 8)


def test_a_moved_output_reads_no_photo_again_and_rolls_back_to_files_that_exist(command):
    write("out/edits.csv", "image_id,action\nthings/002.jpg,ban\n")
    command(f"{NIGHT} --output out --overrides out/edits.csv")
    before = published("out")
    os.rename("out", "moved")
    command(f"{NIGHT} --output moved")
    assert record("moved")["counts"]["rows_computed"] == 0 and published("moved") == before
    command("rollback --output moved")
    assert published("moved") == before


def test_a_copy_without_its_hidden_files_is_still_an_output(command):
    command(f"{NIGHT} --output out")
    os.remove("out/.iconic-crop")
    command(f"{NIGHT} --output out")
    assert record("out")["counts"]["rows_computed"] == 0


def test_a_root_outside_has_one_owner(command, capsys):
    command(f"{PUBLIC} --output out")
    shutil.copytree("out", "copy")
    files = thumbnails_under("public")
    command(f"{PUBLIC} --output copy", 2)
    assert "--take-over" in capsys.readouterr().err
    command("forget --output copy things/000.jpg", 2)
    assert thumbnails_under("public") == files

    os.rename("out", "moved")
    command(f"{PUBLIC} --output moved")
    os.rename("moved", "unmounted")  # the copy cannot see its rival now, but has fallen behind it
    command(f"{PUBLIC} --output copy", 2)
    command(f"{PUBLIC} --output copy --take-over")
    command(f"{PUBLIC} --output unmounted", 2)


def test_missing_thumbnails_are_found_and_remade(command, capsys):
    command(f"{NIGHT} --output out")
    before = published("out")
    os.remove(manifest("out")["thumbnail_uri"][1])
    command(f"{NIGHT} --output out --remake-missing --plan")
    assert "1 file missing" in capsys.readouterr().out
    command(f"{NIGHT} --output out --remake-missing")
    assert published("out") == before and record("out")["counts"]["rows_computed"] == 1


@pytest.mark.parametrize("stage", ["thumbnails", "rank"])
def test_prune_and_forget_work_on_a_full_disk(command, monkeypatch, stage):
    for number in range(3):
        write("photos/things/001.jpg", small_photo(50 + number))
        command(f"{stage} --input photos --output out")

    def used():
        return sum(path.stat().st_size for path in Path("out").rglob("*") if path.is_file())

    def write_if_there_is_room(url, data, write_local=store._write_local):
        if data and used() + len(data) > capacity:
            raise OSError(errno.ENOSPC, "No space left on device")
        write_local(url, data)

    monkeypatch.setattr(store, "_write_local", write_if_there_is_room)
    for line in ("prune --keep 2", "forget things/000.jpg", "rollback"):
        capacity = used()
        command(f"{line} --output out")
    assert len(os.listdir("out/runs")) == 2 and "things/000.jpg" not in set(manifest("out")["image_id"])
    assert "things/000.jpg" in Path("out/forgotten.json").read_text()
