"""The jobs, through real spark-submit."""

import os
import signal
import subprocess

import duckdb
import pandas as pd
from PIL import Image

from tests.support.pictures import write_photos
from tests.support.runs import ACTIVATED, ROOT, by_id, latest, manifest, record, run, submit, wait_until


def test_the_three_jobs(sample, tmp_path):
    submit("rank_salient", "--input", sample, "--output", "ranked", cwd=tmp_path)
    submit("cluster_iconic", "--input", "ranked", "--output", "iconic", cwd=tmp_path)
    sizes = "--size", "256x256", "--size", "320x180"
    done = submit("refresh_thumbnails", "--input", "iconic", "--output", "thumbnails", *sizes, cwd=tmp_path)
    assert str(latest(tmp_path / "thumbnails") / "report.html") in done.stdout

    ranked, clustered = by_id(tmp_path / "ranked"), by_id(tmp_path / "iconic")
    assert len(ranked) == len(clustered) == 50
    assert ranked[ranked["status"] != "ok"]["status"].to_dict() == {"cat/cut-short.jpg": "truncated"}
    for _, rows in ranked.dropna(subset="rank").sort_values("rank").groupby("tag"):
        assert rows["rank"].tolist() == list(range(1, len(rows) + 1)) and rows["probability"].is_monotonic_decreasing
    assert set(clustered[clustered["left_out"] == "junk"].index) == {name for name in ranked.index if "stray" in name}
    assert clustered.loc["cat/copy.jpg", "copy_of"] == "cat/00.jpg"
    picks = clustered[clustered["is_iconic"]]
    assert picks["tag"].nunique() == 4

    made = duckdb.read_parquet(f"{latest(tmp_path / 'thumbnails')}/manifest/*.parquet").df()
    assert sorted(made["image_id"]) == sorted([*picks.index] * 2)
    assert all("{}x{}".format(*Image.open(row.thumbnail_uri).size) == row.size for row in made.itertuples())


def test_a_mistake_that_a_worker_finds_is_one_line(tmp_path):
    (tmp_path / "table.csv").write_text("path\na.jpg\nhttp://127.0.0.1/b.jpg\n")
    done = submit("rank_salient", "--input", tmp_path / "table.csv", "--output", tmp_path / "out", check=False)
    output = done.stdout + done.stderr
    assert done.returncode == 2 and "img2dataset" in output
    assert "Traceback" not in output and "\tat " not in output


def test_after_kill_9_the_last_run_stands_and_the_next_resumes(job, tmp_path):
    import crop

    source, out = write_photos(tmp_path / "in", 5, "old"), tmp_path / "out"
    crop.run_thumbnails(job(source))
    before = manifest(out)
    write_photos(source, 2500, "new")
    command = [
        "spark-submit",
        "--master",
        "local[1]",
        ROOT / "jobs" / "refresh_thumbnails.py",
        "--input",
        source,
        "--output",
        out,
    ]
    driver = subprocess.Popen(
        command, env=ACTIVATED, start_new_session=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    try:
        wait_until(lambda: list(out.glob("journal/*.parquet")))
        os.killpg(driver.pid, signal.SIGSTOP)
        rival = run("iconic", "thumbnails", "--input", source, "--output", out, check=False)
        assert rival.returncode == 4 and "another run" in rival.stderr
    finally:
        os.killpg(driver.pid, signal.SIGKILL)
        driver.wait()
    pd.testing.assert_frame_equal(manifest(out), before)
    crop.run_thumbnails(job(source))
    rows = manifest(out)
    assert len(rows) == rows["image_id"].nunique() == 2505 and all(map(os.path.exists, rows["thumbnail_uri"]))
    assert record(out)["counts"]["rows_reused"] > 5


def test_ctrl_c_is_one_line_and_frees_the_output(tmp_path):
    out = tmp_path / "out"
    command = ["iconic", "thumbnails", "--input", write_photos(tmp_path / "in", 2500), "--output", out]
    with subprocess.Popen(
        command,
        env=ACTIVATED,
        start_new_session=True,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job's children ignore it
    ) as driver:
        wait_until(lambda: list(out.glob("files/*/*.jpg")))
        os.killpg(driver.pid, signal.SIGINT)
        said = driver.communicate()[1]
    assert driver.returncode == 130 and "the same command resumes" in said
    assert "Traceback" not in said and "log level" not in said
    assert not (out / "LATEST").exists() and not list(out.glob("leases/*"))
