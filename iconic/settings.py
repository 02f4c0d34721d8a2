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
        str, Meta(description="your own ranking model, in place of the one that --cues selects", extra=NOT_IN_RECIPE)
    ] = ""


@dataclass(frozen=True, kw_only=True)
class MeaningSettings(Settings):
    meaning: Annotated[
        str,
        Meta(
            description="the model that checks photos against their tag: a Hugging Face name, a folder or off",
            extra=NOT_IN_RECIPE,
        ),
    ] = DEFAULT_MEANING


@dataclass(frozen=True, kw_only=True)
class ClusterSettings(RankSettings, MeaningSettings):
    phrases: Annotated[
        str,
        Meta(
            description="a table with the columns tag, phrase and synonyms, which says what each tag means",
            extra=NOT_IN_RECIPE,
        ),
    ] = ""
    shortlist: Annotated[
        int,
        Meta(
            ge=1,
            le=10_000,
            description="how many of a tag's photos to cluster; a larger tag is sampled",
            extra=NOT_IN_RECIPE,
        ),
    ] = 1000
    max_picks: Annotated[
        int, Meta(ge=1, le=100, description="the most picks that a tag gets, unless --picks is given")
    ] = 10
    picks: Annotated[
        int,
        Meta(
            ge=0,
            le=100,
            description="give each tag this many distinct picks, in place of one for each thing that the tag means",
        ),
    ] = 0
    owner_column: Annotated[
        str,
        Meta(
            description="a column that says whose each photo is; one owner's photos cannot support each other "
            "in the vote that finds junk"
        ),
    ] = ""
    picks_per_owner: Annotated[int, Meta(ge=0, description="the most picks of one owner in a tag; 0 is no limit")] = 0
    boost_column: Annotated[
        str,
        Meta(description="a column of numbers, such as likes; between photos that are about as good, the higher wins"),
    ] = ""
    judge_all: Annotated[
        bool, Meta(description="also say which photos outside the shortlist are junk, and give the rest a cluster")
    ] = False
    neighbours: Annotated[
        int, Meta(ge=1, le=200, description="how many of the photos most like a photo vote on whether it is junk")
    ] = 20
    background: Annotated[
        str,
        Meta(
            description="general photos that show what junk looks like, in place of the shipped ones: "
            "a source, or a saved .npz bank",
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
