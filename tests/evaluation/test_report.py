import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import copb
from copb.cli.main import main
from copb.evaluation.report.grid import Grid
from copb.evaluation.report.overview import BAND_FROM_KM, overview_of
from copb.places.demo import demo_table
from copb.runs.folder import part_path

MARKUP = '</script></title><img src=x onerror="document.title=1"><script>document.title=2</script>{{ 7*7 }}'
CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
)
DRIVER = """<!doctype html><pre></pre><script>
function drive(page) {
  const at = (hour) => {
    page.getElementById("hour").value = hour;
    page.getElementById("hour").dispatchEvent(new Event("input"));
    const cells = page.getElementById("shades").innerHTML.split("h1v1").length - 1;
    return {cells, reading: page.getElementById("reading").textContent};
  };
  page.querySelectorAll("#picker button")[2].click();
  document.querySelector("pre").textContent = JSON.stringify({
    night: at(3), noon: at(12), title: page.title,
    shown: [...page.querySelectorAll("article")].map((day) => !day.hidden),
    images: page.images.length, scripts: page.scripts.length,
    texts: [...page.querySelectorAll(".name, q")].map((element) => element.textContent),
    requests: page.defaultView.performance.getEntriesByType("resource").length,
  });
}</script><iframe src="report.html" onload="drive(this.contentDocument)"></iframe>"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return copb.generate(city=copb.demo_city(2000), people=400, days=7, out=tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="module")
def marked_up_run(tmp_path_factory):
    """A run whose place names, notes and reasons all look like HTML. A reason starts with its intention."""
    places = demo_table(2000, 0).select(["poi_id", "category", "lon", "lat"])
    places = places.append_column("name", pa.array([MARKUP] * len(places)))
    run = copb.generate(city=places, people=300, out=tmp_path_factory.mktemp("run"))
    plans = run.table("plans")
    reasons = pa.array([f"{intention} {MARKUP}" for intention in plans["intention"].to_pylist()])
    plans = plans.append_column("reason", reasons.dictionary_encode())
    with pa.ipc.new_file(draft := run.folder / "draft", plans.schema) as file:
        file.write_table(plans)
    draft.replace(part_path(run.folder, "plans", range(300)))
    changes = {
        "notes": [MARKUP],
        "planner": {"name": "llm", "note": MARKUP},
        "usage": {"requests": 1234, "input_tokens": 5_678_000, "cost_usd": 1.25},
    }
    (run.folder / "run.json").write_text(json.dumps(run.manifest | changes))
    return copb.Run.open(run)


def text_of(path):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", path.read_text("utf-8"))).split())


def test_the_counts_agree_with_a_plain_reading_of_the_run(run):
    overview, stays = overview_of(run), run.table().to_pandas()
    noon = stays.start.dt.normalize() + pd.Timedelta(hours=12)
    there = stays[(stays.start <= noon) & (noon < stays.end)]
    away = there[~there.intention.isin(["home", "sleep"])]
    cells = np.bincount(
        overview.grid.cell_of(away.lon.to_numpy(), away.lat.to_numpy()), minlength=overview.grid.size
    )
    assert overview.presence[:, 1, 12] * 7 == pytest.approx(cells[: overview.grid.size])
    at_work = ((there.intention == "work") & (there.start.dt.day_of_week < 5)).sum()
    assert overview.mix["Weekdays"][run.manifest["intentions"].index("work"), 48] == pytest.approx(
        at_work / 2000
    )
    lengths = np.histogram(stays.trip_km.dropna(), [*BAND_FROM_KM, np.inf])[0]
    assert overview.trips.sum(axis=0).tolist() == lengths.tolist()


def test_the_map_ignores_a_far_outlier_and_the_date_line():
    lon = np.append((np.linspace(179.95, 180.05, 2000) + 180) % 360 - 180, 20.0)
    lat = np.append(np.zeros(2000), 50.0)
    grid = Grid.around(lon, lat, 100)
    assert grid.columns * grid.cell_km == pytest.approx(12.4, abs=0.2)
    assert np.flatnonzero(grid.cell_of(lon, lat) == grid.size).tolist() == [2000]


def test_the_command_writes_a_small_page_that_says_what_is_synthetic(run, capsys):
    assert main(["report", str(run.folder)]) == 0
    page = run.folder / "report.html"
    assert capsys.readouterr().out == f"{page}\n"
    assert page.stat().st_size < 400_000
    assert not re.search(r"https?:|src=|url\(|@import", page.read_text("utf-8"))
    for words in ("A synthetic city", "not a language model", "2,800", "0 tokens, $0", "Weekends"):
        assert words in text_of(page)


def test_real_days_add_each_distribution_and_the_map_of_the_difference(run, tmp_path):
    real = copb.generate(city=copb.demo_city(2000), people=200, seed=1, out=tmp_path / "real").table()
    page = copb.report(run, real, out=tmp_path / "page.html")
    scores = copb.evaluate(run, real).scores
    for name in (
        "radius",
        "jump",
        "dayloc",
        "itdNum",
        "duration",
        "departure",
        "g-rank",
        "itdType",
        "timeUse",
    ):
        assert f"{name} {scores[name]:.4f}" in text_of(page)
    assert "Generated less real visits" in text_of(page)
    diaries = real.drop_columns(["lon", "lat"])
    assert "Generated less real visits" not in text_of(copb.report(run, diaries, out=page))


def test_one_resident_is_enough_for_a_report(tmp_path):
    run = copb.generate(city=copb.demo_city(2000), people=1, out=tmp_path / "run")
    assert "Resident 1" in text_of(copb.report(run, run))


def test_reasons_tokens_and_cost_are_shown_and_stay_text(marked_up_run):
    page = copb.report(marked_up_run)
    source = page.read_text("utf-8")
    assert "<img" not in source
    assert source.count("<script") == 2
    pairs = re.findall(r"</i>(\w+)\s+(?:<bdi.*?</bdi>)?\s*<q[^>]*>(\w+) ", source)
    assert len(pairs) > 20
    assert all(intention == reason for intention, reason in pairs)
    for words in (MARKUP, "$1.2500", "5,678,000"):
        assert words in text_of(page)


def test_other_files_are_never_overwritten(run, tmp_path):
    (tmp_path / "thesis.html").write_text("mine")
    for out in (tmp_path / "thesis.html", tmp_path, run.folder / "run.json", run.folder / "stays" / "a.html"):
        with pytest.raises(copb.InputError, match="--out"):
            copb.report(run, out=out)
    assert (tmp_path / "thesis.html").read_text() == "mine"


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_page_works_in_a_browser(marked_up_run, tmp_path):
    copb.report(marked_up_run, out=tmp_path / "report.html")
    (tmp_path / "driver.html").write_text(DRIVER)
    command = ["chromium", *CHROMIUM_FLAGS.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    dom = subprocess.check_output([*command, (tmp_path / "driver.html").as_uri()], text=True, timeout=120)
    seen = json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom)[1]))

    away = overview_of(marked_up_run).presence[:, 1]
    assert seen["night"]["cells"] == np.count_nonzero(away[:, 3]) < seen["noon"]["cells"]
    assert seen["noon"]["reading"].startswith(f"At 12:00, {away[:, 12].sum():.0f} residents")
    assert seen["shown"] == [i == 2 for i in range(8)]
    assert (seen["images"], seen["scripts"], seen["requests"]) == (0, 2, 0)
    assert seen["title"].endswith("copb report")
    assert {MARKUP, f"home {MARKUP}"} <= set(seen["texts"])
