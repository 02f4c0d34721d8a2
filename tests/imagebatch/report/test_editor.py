"""The report in a real browser, from the click to the next run's manifest."""

import csv
import shutil

import pytest
from playwright.sync_api import sync_playwright

import crop
import iconic
from tests.support.pictures import small_photo
from tests.support.runs import by_id

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
HOSTILE = "=1+1,\"<img src=x onerror=alert(1)>'--><script>.jpg"


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        opened = playwright.chromium.launch(executable_path=CHROMIUM).new_page(offline=True)
        trouble = []
        opened.on("pageerror", lambda error: trouble.append(error))
        opened.on("dialog", lambda dialog: trouble.append(dialog))
        opened.on(
            "request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or trouble.append(request)
        )
        yield opened
        assert not trouble


def download(page, path):
    with page.expect_download() as started:
        page.get_by_role("button", name="Download").press("Enter")
    started.value.save_as(path)
    return str(path)


def test_an_editor_reframes_and_bans(page, job, tmp_path):
    (source := tmp_path / "in").mkdir()
    for seed, name in enumerate([HOSTILE, "dragged.jpg", "keyed.jpg", "banned.jpg"]):
        (source / name).write_bytes(small_photo(seed, (400, 200)))
    settings = crop.ThumbnailSettings(size=["50x50"])
    page.goto(f"file://{crop.run_thumbnails(job(source), settings).report}")
    before = by_id(tmp_path / "out")

    def card(name):
        return page.locator(".card", has_text=name)

    card(HOSTILE).get_by_role("button", name="Candidate 2").click()
    card("dragged.jpg").locator(".box").hover()
    page.mouse.down()
    page.mouse.move(0, 300)
    page.mouse.up()
    card("keyed.jpg").locator(".box").press("-")
    card("banned.jpg").get_by_role("button", name="ban banned.jpg").press("Space")
    table = download(page, tmp_path / "overrides.csv")
    with open(table, encoding="utf-8-sig") as file:
        assert next(csv.DictReader(file))["image_id"] == f"'{HOSTILE}"

    page.goto(f"file://{crop.run_thumbnails(job(source, overrides=table), settings).report}")
    after, second = by_id(tmp_path / "out"), before.loc[HOSTILE, "candidates"][1]
    assert after.loc[HOSTILE, list("xywh")].tolist() == [second[name] for name in "xywh"]
    assert after.loc["dragged.jpg", ["x", "method"]].tolist() == [0, "box"]
    assert after.loc["keyed.jpg", "w"] == before.loc["keyed.jpg", "w"] - 8
    assert after.loc["banned.jpg", "status"] == "banned"
    assert page.get_by_role("status").inner_text() == "4 overrides"  # the next download keeps them
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_an_editor_pins_a_pick(page, job, sample, tmp_path):
    shutil.copytree(sample / "cat", tmp_path / "in" / "<b>cat")
    ranked = iconic.run_rank(job(tmp_path / "in", tmp_path / "ranked"))
    page.goto(f"file://{iconic.run_cluster(job(ranked.url)).report}")
    assert page.get_by_role("heading", name="<b>cat").count() == 1
    assert page.get_by_text("copy of <b>cat/00.jpg").count() == 1
    assert page.get_by_text("truncated: 1").count() == 1
    page.get_by_role("button", name="pin <b>cat/stray-0.jpg").click()
    iconic.run_cluster(job(ranked.url, overrides=download(page, tmp_path / "overrides.csv")))
    assert by_id(tmp_path / "out").loc["<b>cat/stray-0.jpg", "is_iconic"]
