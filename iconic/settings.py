"""Settings for ranking and picking."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from imagebatch.settings import NOT_IN_RECIPE, Cues, Settings


@dataclass(frozen=True, kw_only=True)
class SaliencyTraining(Settings):
    cues: Cues = "learned"


@dataclass(frozen=True, kw_only=True)
class RankSettings(SaliencyTraining):
    saliency_model: Annotated[
        str, Meta(description="a trained saliency model, in place of the one that --cues selects", extra=NOT_IN_RECIPE)
    ] = ""


@dataclass(frozen=True, kw_only=True)
class ClusterSettings(RankSettings):
    shortlist: Annotated[
        int, Meta(ge=1, le=10_000, description="how many of a tag's top photos to cluster", extra=NOT_IN_RECIPE)
    ] = 1000
    max_picks: Annotated[int, Meta(ge=1, le=100, description="the most picks that a tag gets")] = 10
    neighbours: Annotated[int, Meta(ge=1, le=200, description="how many neighbours vote on junk")] = 20
    background: Annotated[
        str,
        Meta(
            description="a source of general photos, or a saved .npz bank, in place of the shipped bank",
            extra=NOT_IN_RECIPE,
        ),
    ] = ""
