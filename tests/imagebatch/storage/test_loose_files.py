"""Commands that write among the user's files replace only their own."""

import shutil

import numpy as np
import pandas as pd
import pytest

from iconic.cli.main import main
from imagebatch import BadInput, Storage
from imagebatch.report.tables import save_tables


@pytest.fixture
def photo(sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copy(sample / "cat" / "01.jpg", tmp_path / "a.jpg")


def test_crop_replaces_its_own_thumbnail_until_the_user_edits_it(photo, tmp_path):
    made = tmp_path / "a-256x256.jpg"
    assert main(["crop", "a.jpg"]) == 0
    first = made.read_bytes()
    assert main(["crop", "a.jpg", "--quality", "40"]) == 0 and made.read_bytes() != first
    made.write_bytes(b"retouched")
    assert main(["crop", "a.jpg"]) == 2 and made.read_bytes() == b"retouched"


def test_crop_and_explain_never_replace_an_input(photo, tmp_path):
    original = photo.read_bytes()
    assert main(["explain", "a.jpg", "--output", "a.jpg"]) == 2 and photo.read_bytes() == original
    assert main(["crop", "a.jpg"]) == 0
    made = (tmp_path / "a-256x256.jpg").read_bytes()
    assert main(["crop", "a.jpg", "a-256x256.jpg", "--quality", "40"]) == 2
    assert (tmp_path / "a-256x256.jpg").read_bytes() == made


def test_training_and_evaluation_spare_the_users_arrays_and_tables(photo, tmp_path, capsys):
    np.savez(tmp_path / "embeddings.npz", values=np.arange(3))
    assert main(["train-crop", "--input", "labels.csv", "--output", "embeddings.npz"]) == 2
    assert "is not a model" in capsys.readouterr().err
    (tmp_path / "picks.csv").write_text("labels")
    with pytest.raises(BadInput, match=r"picks\.csv exists"):
        save_tables(Storage(), str(tmp_path), {"picks": pd.DataFrame({"purity": [1.0]})})
    assert (tmp_path / "picks.csv").read_text() == "labels"
