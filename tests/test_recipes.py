"""Each of the manual's recipes, as it is written."""

import json
import re
import shlex
import shutil
from contextlib import redirect_stdout
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from iconic.cli.main import main
from tests.support.runs import ROOT, manifest

SECTIONS = dict(re.findall(r"^## ([^\n]*)\n(.*?)(?=^## |\Z)", (ROOT / "docs" / "recipes.md").read_text(), re.M | re.S))


@pytest.fixture
def follow(sample, without_spark, tmp_path, monkeypatch):
    shutil.copytree(sample, tmp_path / "photos")
    monkeypatch.chdir(tmp_path)

    def follow(title):
        for language, block in re.findall(r"```(\w+)\n(.*?)```", SECTIONS[title], re.S):
            if language == "python":
                exec(block, {})
                continue
            for command, _, target in (line.partition(" > ") for line in block.splitlines()):
                with open(target or "printed.txt", "w") as file, redirect_stdout(file):
                    assert main(shlex.split(command)[1:]) == 0

    return follow


def lines_of(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def test_covers(follow):
    follow("Covers for a site's tags")
    picks = [pick for tag in lines_of("covers.jsonl") for pick in tag["picks"]]
    assert len(picks) == 12 and not any("stray" in pick["image_id"] for pick in picks)
    for file in picks[0]["sizes"][0]["files"]:
        served = file["url"].replace("https://img.example.com", "site/thumbnails/files")
        assert Image.open(served).size == (file["width"], file["height"])


def test_a_shop(follow):
    photos = [path for tag in ("cat", "coffee") for path in Path("photos", tag).glob("0[0-3].jpg")]
    pd.DataFrame({"path": photos, "listing": [f"{path.parent.name}-1" for path in photos]}).to_csv("listings.csv")
    follow("A shop's listings")
    assert [len(listing["picks"]) for listing in lines_of("heroes.jsonl")] == [1, 1]
    assert len(manifest(Path("shop/thumbnails"))) == len(list(Path("shop").rglob("files/*/*.jpg"))) == 2 * 7
    assert [url.startswith("https://img.example.com/") for url in Path("purge.txt").read_text().split()] == [True] * 2


def test_avatars_and_cards(follow):
    follow("Avatars and social cards")
    assert Image.open("avatars/00-128x128@2x.jpg").size == (256, 256)
    assert lines_of("avatars.jsonl")[0]["method"] == "head"
    width, height = Image.open("cards/00-1200x630.jpg").size
    assert width < 1200 and width / height == pytest.approx(1200 / 630, rel=0.01)


def test_cleaning(follow):
    follow("Cleaning a scraped data set")
    kept = pd.read_csv("kept.csv")["uri"]
    assert len(kept) > 30 and not kept.str.contains("stray|copy|cut-short").any()
