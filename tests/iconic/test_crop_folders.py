"""`iconic crop` on folders."""

from pathlib import Path

import pytest

from iconic.cli import photo_workers
from iconic.cli.main import main
from tests.support.pictures import small_photo

PHOTOS = ["a.jpg", "cats/a.jpg", "cats/2024/b.v2.JPG", "dogs/c.jpg", "dogs/c.jpeg"]
THUMBNAILS = {f"{name}-20x20.jpg" for name in ("a", "cats/a", "cats/2024/b.v2", "dogs/c.jpg", "dogs/c.jpeg")}


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate([*PHOTOS, "cats/a.xmp", "cats/._a.jpg"]):
        Path("photos", name).parent.mkdir(parents=True, exist_ok=True)
        Path("photos", name).write_bytes(small_photo(seed))


def crop(*arguments):
    return main(["crop", *arguments, "--size", "20x20"])


def made(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("*-20x20.jpg")}


def test_a_folder_keeps_its_structure():
    assert crop("photos", "--output", "out") == 0
    assert set(made("out")) == THUMBNAILS


def test_several_folders_keep_their_names():
    assert crop("photos/cats", "photos/dogs", "photos/a.jpg", "--output", "out") == 0
    assert set(made("out")) == THUMBNAILS


@pytest.mark.parametrize("output", ["photos", "photos/small", "."])
def test_our_thumbnails_are_never_taken_for_photos(output):
    assert crop("photos", "--output", output) == crop("photos", "--output", output) == 0
    assert set(made(output)) == THUMBNAILS
    assert crop("photos", "--output", "elsewhere") == 0
    assert set(made("elsewhere")) == THUMBNAILS


def test_a_photo_that_is_named_like_a_thumbnail_is_spared(capsys):
    Path("photos/a-20x20.jpg").write_bytes(small_photo(9))
    assert crop("photos", "--output", "photos") == 2
    assert "would replace the photo" in capsys.readouterr().err
    assert Path("photos/a-20x20.jpg").read_bytes() == small_photo(9)


def test_a_folder_with_no_photos_is_refused(capsys):
    Path("empty").mkdir()
    assert crop("empty") == 2 and "no photos" in capsys.readouterr().err


def test_several_processes_give_what_one_does(monkeypatch, capsys):
    Path("photos/broken.jpg").write_bytes(small_photo(0)[:900])
    assert crop("photos", "--output", "one") == 2
    alone = capsys.readouterr()
    monkeypatch.setattr(photo_workers, "PHOTOS_A_PROCESS", 3)
    assert crop("photos", "--output", "two") == 2
    together = capsys.readouterr()
    assert made("two") == made("one")
    assert (together.out, together.err) == (alone.out.replace("one/", "two/"), alone.err)
