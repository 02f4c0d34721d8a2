"""Photos that crash, hang or exhaust their process."""

import pytest

from imagebatch.engine.night import run_stage
from tests.support.hazards import hazard_stage, write_orders
from tests.support.runs import by_id


def test_such_photos_are_quarantined_until_it_is_worth_trying_again(job, tmp_path):
    source = write_orders(tmp_path / "in", a="crash", b="hang", c=f"unlucky {tmp_path / 'once'}", d="hog")

    def tried(**settings):
        return run_stage(hazard_stage(), job(source, **settings)).record["counts"]["rows_computed"]

    assert tried(photo_timeout=0.3) == 24
    statuses = by_id(tmp_path / "out").query("status != 'ok'")["status"]
    assert statuses.to_dict() == {"a.jpg": "crashed", "b.jpg": "timed_out", "d.jpg": "out_of_memory"}
    assert tried(photo_timeout=0.3) == tried(photo_timeout=0.2) == 0
    assert tried(photo_timeout=0.4) == 1
    assert tried(photo_timeout=0.4, retry_quarantined=True) == 3


def test_a_bug_fails_the_run_and_names_the_photo(job, tmp_path):
    with pytest.raises(RuntimeError, match=r"(?s)KeyError: 'a bug'.*on the photo a\.jpg"):
        run_stage(hazard_stage(), job(write_orders(tmp_path / "in", a="bug")))
    assert not list((tmp_path / "out").glob("runs/*"))
