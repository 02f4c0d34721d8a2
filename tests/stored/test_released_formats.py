"""Runs and models as an earlier release wrote them. Add an archive for each format version, and never remake one."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import crop
import iconic
from iconic.cli.main import main
from iconic.picking import appearance, bank
from imagebatch.vision.decode import decode
from imagebatch.vision.view import View
from tests.support.runs import latest, manifest, record


@pytest.fixture(params=sorted(Path(__file__).parent.glob("format-*.zip")), ids=lambda path: path.stem)
def stored(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    return tmp_path


def test_stored_runs_carry_on_and_roll_back(stored, job, s3):
    s3.objects = {f"in/ball/{path.name}": path.read_bytes() for path in (stored / "photos" / "ball").iterdir()}
    before = {stage: (latest(stored / stage), manifest(stored / stage)) for stage in ("ranked", "iconic", "thumbnails")}
    iconic.run_cluster(job(stored / "ranked", stored / "iconic", storage=s3.storage))
    iconic.run_rank(job("s3://bucket/in", stored / "ranked", storage=s3.storage))
    sizes = crop.ThumbnailSettings(size=["32x16", "24x24"], store="packed")
    crop.run_thumbnails(job("s3://bucket/in", stored / "thumbnails", storage=s3.storage), sizes)

    for stage, (old_run, old) in before.items():
        counts, new = record(stored / stage)["counts"], manifest(stored / stage)
        assert (counts["ok"], counts["added"], counts["removed"]) == (3, 0, 0)
        assert old.dtypes.to_dict().items() <= new.dtypes.to_dict().items()
        assert main(["rollback", "--output", str(stored / stage)]) == 0 and latest(stored / stage) == old_run
        pd.testing.assert_frame_equal(manifest(stored / stage), old)


def test_stored_models_still_do_what_they_were_taught(stored):
    photo = stored / "photos" / "ball" / "0.jpg"  # the ball is on the left, where the crop model's labels were
    assert crop.suggest(photo, crop_model=stored / "crop.npz").box.x < 10
    subject = iconic.find_subject(photo, model=stored / "saliency.npz")
    assert subject.box == pytest.approx((10, 10, 50, 50), abs=6) and subject.probability > 0.5

    general = bank.Bank.from_file(bank.load_file("learned", str(stored / "iconic" / "background.npz")))
    described = appearance.describe(View(decode(photo)), subject.box, general.cues)
    runner_up, itself = np.sort(appearance.similarity(described[None], general.descriptors, general.cues)[0])[-2:]
    assert itself > 0.9 > runner_up
