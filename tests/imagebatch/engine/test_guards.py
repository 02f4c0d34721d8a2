import pytest

from imagebatch.engine.guards import Health, Loss, Recent, check_health
from imagebatch.errors import Withheld
from imagebatch.settings import RunSettings

QUIET = Recent([0], [0.0])


def health(photos, failed=0, **more):
    return Health(photos, {"corrupt": failed}, **more)


@pytest.mark.parametrize(
    ("now", "before", "cause"),
    [
        (health(70, net_loss=30), QUIET, "from 100 to 70 photos;.*--max-shrink"),
        (health(80, net_loss=20), QUIET, None),
        (health(70, net_loss=10), Recent([-50, 10, 10], [0.0]), "from 100 to 70 photos over 3 runs"),
        (health(90, net_loss=10), Recent([20, -20], [0.0]), None),
        (health(100, losses=[Loss("ids are gone", 40, 100)]), QUIET, "40 of the last run's 100 ids are gone"),
        (health(2, losses=[Loss("ids are gone", 4, 6)], net_loss=4), QUIET, None),
        (health(1, dropped=["the size 9x9"]), QUIET, "has the size 9x9"),
        (health(100, 15), QUIET, "--max-failed"),
        (health(100, 16), Recent([], [0.0, 0.08]), "--max-failed"),
        (health(100, 35), Recent([], [0.3]), None),
        (health(100, 60), None, "--max-failed"),
        (health(7, 6), None, None),
    ],
)
def test_guards(now, before, cause):
    check_health(now, before, RunSettings(max_shrink=1, max_failed=1))
    if cause:
        with pytest.raises(Withheld, match=cause):
            check_health(now, before, RunSettings())
    else:
        check_health(now, before, RunSettings())


def test_what_was_accepted_once_is_not_held_against_later_runs():
    accepted = check_health(health(40, 20, net_loss=60), QUIET, RunSettings(max_shrink=1, max_failed=1))
    record = {"counts": {"photos": 40, "failed": 20}, "recent": accepted._asdict()}
    recent = Recent.after(record | {"settings": {"max_shrink": 1, "max_failed": 1}}, RunSettings())
    assert check_health(health(39, 20, net_loss=1), recent, RunSettings()).net_losses == [1]
