"""Which results hold, on plain tables."""

import pyarrow as pa
import pytest

from imagebatch.arrow import conform
from imagebatch.manifest.edits import Overrides
from imagebatch.manifest.reuse import AGE, ANALYSED, Retries, Reuse
from imagebatch.storage.rows import PHOTO_SCHEMA
from tests.support.hazards import hazard_stage

STAGE = hazard_stage()
PLACE = {"image_id": "a", "uri": "/a.jpg", "version": "1"}
GOOD = PLACE | {"picture_hash": "A", "status": "ok", "stale": False, "recipe": STAGE.recipe, "probability": 0.5}


def failure(status, **more):
    return PLACE | {"status": status, "message": "why", "stale": False, "recipe": STAGE.recipe} | more


def reuse(photo=None, last=None, newer=(), **retries):
    schema = STAGE.columns.remembered.append(AGE)
    photos = conform(pa.Table.from_pylist([PLACE | {"tags": ["x", "y"]} | (photo or {})]), PHOTO_SCHEMA)
    newer = pa.Table.from_pylist([{AGE.name: ANALYSED} | row for row in newer], schema)
    previous = pa.Table.from_pylist([last] if last else [], schema).drop_columns(AGE.name)
    return Reuse(STAGE, photos, previous, newer, Overrides(), Retries(**{"photo_timeout": 9} | retries))


@pytest.mark.parametrize(
    ("case", "is_read"),
    [
        ({}, True),
        ({"last": GOOD}, False),
        ({"last": GOOD | {"recipe": "1" * 32}}, True),
        ({"last": GOOD, "photo": {"version": "2"}}, True),
        ({"last": GOOD, "photo": {"version": None}}, True),
        ({"last": GOOD, "photo": {"uri": "/b.jpg"}}, True),
        ({"last": GOOD, "distrusted": frozenset("a")}, True),
        ({"last": GOOD | {"picture_hash": None}}, True),
        ({"newer": [GOOD | {AGE.name: 3}]}, False),
        ({"newer": [GOOD | {AGE.name: 3, "version": "0"}]}, True),
        ({"last": failure("corrupt")}, False),
        ({"last": failure("corrupt"), "photo": {"version": "2"}}, True),
        ({"last": failure("unavailable")}, True),
        ({"last": failure("crashed")}, False),
        ({"last": failure("crashed"), "quarantined": True}, True),
        ({"last": failure("timed_out", message="quarantined: it took over 9 seconds, twice")}, False),
        ({"last": failure("timed_out", message="quarantined: it took over 1e-05 seconds, twice")}, True),
        ({"last": failure("bad_path", uri=None, version=None), "photo": {"uri": None, "version": None}}, False),
    ],
)
def test_what_is_read(case, is_read):
    assert len(reuse(**case).requests()) == is_read  # once, for both of its tags


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ({"last": GOOD}, ("ok", False, 0.5, "A", True)),
        ({"last": GOOD, "newer": [GOOD | {"picture_hash": "B", "probability": 0.9}]}, ("ok", False, 0.9, "B", False)),
        # The same bytes under a new version, or at a new place.
        (
            {"last": GOOD, "photo": {"uri": "/b.jpg"}, "newer": [PLACE | {"uri": "/b.jpg", "picture_hash": "A"}]},
            ("ok", False, 0.5, "A", True),
        ),
        # A photo that fails keeps its last result, but not that of another file.
        (
            {"last": GOOD, "photo": {"version": "2"}, "newer": [failure("denied", version="2")]},
            ("denied", True, 0.5, "A", False),
        ),
        (
            {"last": GOOD, "photo": {"uri": "/b.jpg"}, "newer": [failure("missing", uri="/b.jpg")]},
            ("missing", False, None, None, False),
        ),
        # Left for another night, and lost between two steps.
        ({"last": GOOD | {"recipe": "1" * 32}}, ("ok", False, 0.5, "A", True)),
        ({}, ("changed", False, None, None, False)),
    ],
)
def test_what_the_rows_say(case, expected):
    rows = reuse(**case).filled().rows.select(["status", "stale", "probability", "picture_hash", "reused"])
    assert [tuple(row.values()) for row in rows.to_pylist()] == [expected] * 2


def test_only_a_new_recipe_can_wait():
    old = GOOD | {"recipe": "1" * 32}
    assert reuse(last=old).requests()["is_urgent"].to_pylist() == [False]
    assert reuse({"version": "2"}, old).requests()["is_urgent"].to_pylist() == [True]
    assert reuse(last=old | {"recipe": "1" * 32 + ":an edit"}).requests()["is_urgent"].to_pylist() == [True]
