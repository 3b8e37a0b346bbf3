"""Writes a run's report: one HTML page that needs no network, whose size does not grow with the run's."""

import base64
import hashlib
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from copb.errors import InputError
from copb.evaluation.comparison import compare
from copb.evaluation.evaluate import assess
from copb.evaluation.report import charts, drawing, maps
from copb.evaluation.report.overview import overview_of
from copb.evaluation.report.samples import sample_days
from copb.evaluation.sources import Source
from copb.files import written_whole
from copb.runs.folder import TABLES, Run

_PACKAGE = "copb.evaluation.report"
_SIGNATURE = b'<meta name="generator" content="copb">'


def report(
    run: Run | str | Path,
    real_stays: Any = None,
    *,
    population: Any = None,
    out: str | Path | None = None,
    timezone: str | None = None,
) -> Path:
    """Writes the report of `run` to `out`, by default report.html in its folder, and returns that path.

    With `real_stays` it also compares the run with them; `population` and `timezone` are as in `evaluate`.
    """
    run = Run.open(run)
    path = run.folder / "report.html" if out is None else Path(out)
    _check_out(path, run)
    if real_stays is None and population is not None:
        raise InputError("--population describes the real people, so it needs REAL_STAYS.")
    content = {"real": None if real_stays is None else _against_real(run, real_stays, population, timezone)}
    page = _render(content | _about(run))
    path.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(path) as draft:
        draft.write_text(page, "utf-8", errors="replace", newline="\n")
    return path


def _check_out(path: Path, run: Run) -> None:
    if path.is_dir():
        raise InputError(f"--out {path} is a folder; name a file, such as {path / 'report.html'}")
    if path.resolve().parent in [(run.folder / table).resolve() for table in TABLES]:
        raise InputError(f"--out {path} is among the run's Arrow files; name another folder")
    if path.exists():
        with path.open("rb") as file:
            opening = file.read(1024)
        if opening and _SIGNATURE not in opening:
            raise InputError(f"{path} exists and is not a copb report; name another file with --out")


def _about(run: Run) -> dict[str, Any]:
    overview, intentions = overview_of(run), run.manifest["intentions"]
    return {
        "manifest": run.manifest,
        "city_name": Path(run.manifest["city"]["source"]).name,
        "dates": run.dates,
        "overview": overview,
        "land": drawing.squares(overview.visited, overview.grid.columns),
        "layers": maps.hourly_layers(overview),
        "mix_charts": charts.mix_charts(overview, intentions),
        "trip_chart": charts.trip_chart(overview),
        "styles": charts.intention_styles(intentions),
        "samples": [(day, maps.route_of(day, overview.grid)) for day in sample_days(run) if day.stops],
    }


def _against_real(run: Run, real_stays: Any, population: Any, timezone: str | None) -> dict[str, Any]:
    real = Source(real_stays, "the real stays", timezone)
    comparison = compare(Source(run, "the run"), real, population, None)
    evaluation = assess(comparison)
    return {
        "name": Path(real.name).name,
        "evaluation": evaluation,
        "charts": charts.distribution_charts(comparison, list(evaluation.scores)),
        "difference": maps.difference_map(comparison) if "locfreq" in evaluation.scores else None,
    }


def _render(content: dict[str, Any]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(_PACKAGE, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "scale_bar": drawing.scale_bar,
        "WIDTH": drawing.WIDTH,
        "MODES": charts.MODE_NAMES,
    }
    environment.filters |= {
        "number": "{:,.0f}".format,
        "percent": "{:.1%}".format,
        "distance": drawing.distance_label,
        "dollars": "${:,.4f}".format,
        "date": "{0:%A} {0.day} {0:%B %Y}".format,
        "clock": lambda second: f"{second // 3600:02}:{second // 60 % 60:02}",
    }
    style, script = (files(_PACKAGE).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js"))
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return environment.get_template("page.html").render(
        content, style=style, script=script, script_hash=script_hash
    )
