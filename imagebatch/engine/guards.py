"""Checks that keep a bad night from being published."""

from collections.abc import Mapping
from typing import Any

from imagebatch.errors import Withheld
from imagebatch.settings import RunSettings

FEWEST_PHOTOS = 5  # fewer lost or failed say nothing, whatever their share
FIRST_RUN_SHARE, FIRST_RUN_FEWEST = 0.5, 10  # with no run to compare with, and none to spoil


def check_health(counts: Mapping[str, Any], before: Mapping[str, Any] | None, settings: RunSettings) -> None:
    """Raise `Withheld`, given this run's counts and the last published run's."""
    photos, failed = counts["photos"], counts["failed"]
    if before:
        lost = before["photos"] + before["forgotten"] - photos - counts["forgotten"]
        if lost >= FEWEST_PHOTOS and lost > settings.max_shrink * before["photos"]:
            raise Withheld(
                f"nothing was published: the source shrank from {before['photos']:,} to {photos:,} photos; "
                "if that is right, pass --max-shrink 1"
            )
    usual = before["failed"] / max(before["photos"], 1) if before else 0
    allowed, fewest = settings.max_failed, FEWEST_PHOTOS
    if not before:
        allowed, fewest = max(allowed, FIRST_RUN_SHARE), FIRST_RUN_FEWEST
    unusual = failed - usual * photos
    if unusual >= fewest and unusual > allowed * photos:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in counts["failures"].items())
        raise Withheld(
            f"nothing was published: {failed:,} of {photos:,} photos failed ({reasons}); "
            "if that is right, pass --max-failed 1"
        )
