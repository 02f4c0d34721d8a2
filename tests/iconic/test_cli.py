import json
import sys
import tomllib

import pytest
from PIL import Image

from iconic.cli.main import main
from tests.support.runs import ROOT, run


@pytest.fixture(autouse=True)
def no_spark(monkeypatch, tmp_path):
    monkeypatch.setattr("iconic.cli.jobs.start_session", lambda *_: pytest.fail("Spark was started"))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run --input nowhere --output o", "nowhere does not exist"),
        ("rank --input empty --output o", "holds no photos"),
        ("run --input SAMPLE --output o --size 256", "WIDTHxHEIGHT"),
        ("run --input SAMPLE --output o --qualty 9", "did you mean --quality?"),
        ("run --input SAMPLE --output o --config typo.toml", "did you mean shortlist?"),
        ("run --input SAMPLE --output o --config stray.toml", "move quality above"),
        ("run --input SAMPLE --output o --crop-model none.npz", "no file at"),
        ("run --input SAMPLE --output o --carry Rank", "cannot carry"),
        ("run --input SAMPLE --output o --overrides none.csv", "no overrides table"),
        ("run --input SAMPLE --output o --background nowhere", "does not exist"),
        ("thumbnails --input SAMPLE --output SAMPLE", "cannot be the source"),
        ("thumbnails --input nosuch://a --output o", "nosuch"),
        ("cluster --input SAMPLE --output o", "not the output of the ranked stage"),
        ("train-crop --input SAMPLE --output o.npz", "no columns"),
        ("train-crop --input SAMPLE --output typo.toml", "is not a model"),
        ("prune --output empty", "not an iconic-crop output"),
        ("crop nowhere.jpg", "nowhere.jpg"),
        ("crop a/1.jpg b/1.png", "would share a thumbnail"),
        ("rank --input SAMPLE", "--output"),
    ],
)
def test_a_mistake_is_one_line_before_spark_starts(arguments, cause, sample, tmp_path, capsys):
    (tmp_path / "empty").mkdir()
    (tmp_path / "typo.toml").write_text("short_list = 5")
    (tmp_path / "stray.toml").write_text("[storage.s3]\nquality = 5")
    assert main(arguments.replace("SAMPLE", str(sample)).split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_settings_are_defaults_then_toml_then_flags_and_hide_secrets(tmp_path, capsys):
    (tmp_path / "s.toml").write_text('Quality = 70\nmax-picks = 3\nsize = "9X9"\n[storage.s3]\nsecret = "hush"')
    assert main(["settings", "--config", "s.toml", "--quality", "60"]) == 0
    shown = tomllib.loads(printed := capsys.readouterr().out)
    assert (shown["quality"], shown["max_picks"], shown["shortlist"], shown["size"]) == (60, 3, 1000, ["9x9"])
    assert "hush" not in printed


def test_the_commented_settings_are_the_defaults(capsys):
    main(["settings"])
    defaults = capsys.readouterr().out
    main(["settings", "--config", str(ROOT / "conf" / "settings.toml")])
    assert capsys.readouterr().out == defaults


def test_crop_goes_on_past_a_bad_photo(sample, capsys):
    photos = [str(sample / "cat" / name) for name in ("cut-short.jpg", "01.jpg")]
    assert main(["crop", *photos, "--size", "40x30", "--format", "WebP", "--json"]) == 2
    printed = capsys.readouterr()
    assert Image.open(json.loads(printed.out)["thumbnail"]).size == (40, 30) and "truncated" in printed.err


@pytest.mark.parametrize("cues", ["learned", "paper"])
def test_explain_draws(sample, cues):
    assert main(["explain", str(sample / "astronaut" / "01.jpg"), "--size", "320x180", "--cues", cues]) == 0
    assert Image.open("01-explained.png").width == 1400


def test_explain_names_the_formats_that_it_can_draw(sample, capsys):
    assert main(["explain", str(sample / "astronaut" / "01.jpg"), "--output", "why.bmp"]) == 2
    assert "png" in capsys.readouterr().err


def test_help_imports_nothing_heavy():
    done = run(sys.executable, "-X", "importtime", "-c", "from iconic.cli.main import main; main(['run', '--help'])")
    assert "example:" in done.stdout
    assert not any(name in done.stderr for name in ("numpy", "pyspark", "pyarrow"))
    assert run("iconic", "--version").stdout.startswith("iconic-crop 0.")
