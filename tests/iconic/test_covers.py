"""Whole nights, for what decides a cover besides its meaning."""

from pathlib import Path

import pandas as pd
from PIL import Image, ImageFilter
from skimage import data

from iconic.ranking.flaws import find_flaws
from imagebatch.vision import network
from imagebatch.vision.decode import decode
from imagebatch.vision.view import View
from tests.support.pictures import encoded, write_photos
from tests.support.runs import by_id, latest, picks, record, write

NIGHT = "run --input t.parquet --output out --size 16x16"


def table(count, **columns):
    write_photos(Path("photos"), count)
    rows = {"id": [f"p{n}" for n in range(count)], "path": [f"photos/things/{n:03}.jpg" for n in range(count)]}
    pd.DataFrame(rows | {"tag": "t-1"} | columns).to_parquet("t.parquet")


def test_flaws_are_named_in_the_manifest_and_the_report_and_lose_the_pick(command):
    write(
        "photos/t-1/blurred.png", encoded(Image.fromarray(data.astronaut()).filter(ImageFilter.GaussianBlur(9)), "PNG")
    )
    write("photos/t-1/sharp.png", encoded(data.rocket(), "PNG"))
    command("run --input photos --output out")
    rows = by_id("out/ranked")
    assert [list(names) for names in rows["flaws"]] == [["blur"], []]
    assert picks("out/iconic") == {"t-1/sharp.png"}
    assert "blur (1.00)" in (latest("out/ranked") / "report.html").read_text()
    assert record("out/ranked")["counts"]["flawed"] == 1


def test_the_papers_cues_find_flaws_without_the_network(monkeypatch):
    monkeypatch.delattr(network, "look")
    assert find_flaws(View(decode(data.astronaut() // 8)), with_network=False).names == ["exposure"]
