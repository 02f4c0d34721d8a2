"""Settings for ranking and picking."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from imagebatch.errors import BadInput
from imagebatch.settings import NOT_IN_RECIPE, Cues, Settings

DEFAULT_MEANING, MEANING_OFF = "google/siglip2-base-patch16-224", "off"


@dataclass(frozen=True, kw_only=True)
class SaliencyTraining(Settings):
    cues: Cues = "learned"


@dataclass(frozen=True, kw_only=True)
class RankSettings(SaliencyTraining):
    saliency_model: Annotated[
        str, Meta(description="a trained saliency model, in place of the one that --cues selects", extra=NOT_IN_RECIPE)
    ] = ""


@dataclass(frozen=True, kw_only=True)
class MeaningSettings(Settings):
    meaning: Annotated[
        str,
        Meta(
            description="the model that checks photos against their tag: a hub name, a folder or off",
            extra=NOT_IN_RECIPE,
        ),
    ] = DEFAULT_MEANING


@dataclass(frozen=True, kw_only=True)
class ClusterSettings(RankSettings, MeaningSettings):
    phrases: Annotated[
        str, Meta(description="a table that gives a tag a phrase and synonyms for that check", extra=NOT_IN_RECIPE)
    ] = ""
    shortlist: Annotated[
        int, Meta(ge=1, le=10_000, description="how many of a tag's photos to cluster", extra=NOT_IN_RECIPE)
    ] = 1000
    max_picks: Annotated[int, Meta(ge=1, le=100, description="the most picks that a tag gets")] = 10
    picks: Annotated[
        int, Meta(ge=0, le=100, description="give each tag this many distinct picks, in place of one for each sense")
    ] = 0
    owner_column: Annotated[str, Meta(description="a column of owners, whose photos do not vouch for each other")] = ""
    picks_per_owner: Annotated[int, Meta(ge=0, description="the most picks of one owner in a tag; 0 is no limit")] = 0
    boost_column: Annotated[str, Meta(description="a column of numbers, such as likes, that tips close calls")] = ""
    judge_all: Annotated[bool, Meta(description="give the photos past the shortlist a verdict too")] = False
    neighbours: Annotated[int, Meta(ge=1, le=200, description="how many neighbours vote on junk")] = 20
    background: Annotated[
        str,
        Meta(
            description="a source of general photos, or a saved .npz bank, in place of the shipped bank",
            extra=NOT_IN_RECIPE,
        ),
    ] = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.picks_per_owner and not self.owner_column:
            raise BadInput("--picks-per-owner needs --owner-column")

    @property
    def carried_columns(self) -> list[str]:
        """Those of the user's that the ranking must bring along."""
        return [name for name in (self.owner_column, self.boost_column) if name]
