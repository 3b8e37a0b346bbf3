"""Streams a run to the file that another tool loads."""

from pathlib import Path
from pkgutil import resolve_name

from copb.errors import InputError
from copb.export.formats import FORMATS
from copb.export.job import Job
from copb.files import written_whole
from copb.runs.folder import MANIFEST, TABLES, Run

_MISLEADING_ENDINGS = {
    *((".csv", name) for name in ("parquet", "geoparquet", "matsim", "sumo")),
    *((".parquet", name) for name in ("csv", "trackintel", "matsim", "sumo")),
}


def export_run(
    run: Run | str | Path,
    *,
    format: str,
    out: str | Path,
    crs: str | None = None,
    zones: str | Path | None = None,
    cell_m: int | None = None,
    overwrite: bool = False,
) -> int:
    """Write `run` to the file `out`, whole or not at all, and return how many rows or people it holds.

    `crs` is the metric coordinate system for `matsim` and for `od`'s grid (default: the city's UTM zone).
    `od` counts flows between `zones` (GeoJSON), or else between cells `cell_m` wide (default 1,000).
    """
    if format not in FORMATS:
        raise InputError(f"--format {format} is unknown; use one of {', '.join(FORMATS)}")
    for option, value in {"crs": crs, "zones": zones, "cell_m": cell_m}.items():
        if value is not None and option not in FORMATS[format].options:
            raise InputError(f"--{option.replace('_', '-')} does not apply to --format {format}")
    ending = Path(out).suffix.lower()
    if (ending, format) in _MISLEADING_ENDINGS:
        raise InputError(f"--out {out} ends in {ending}, which --format {format} does not write; change one")
    run = Run.open(run)
    path = Path(out).expanduser().resolve()
    _check_target(path, str(out), run, overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(path) as draft:
        count: int = resolve_name(FORMATS[format].writer)(Job(run, draft, crs, zones, cell_m))
    return count


def _check_target(path: Path, shown: str, run: Run, overwrite: bool) -> None:
    folder = run.folder.resolve()
    if shown.endswith("/") or (path.exists() and not path.is_file()):
        raise InputError(f"--out {shown} is a folder or a device; name the file to write")
    if path == folder / MANIFEST or any(path.is_relative_to(folder / name) for name in TABLES):
        raise InputError(f"--out {shown} is among the run's own files; write it somewhere else")
    if path.exists() and not overwrite:
        raise InputError(
            f"--out {shown} already exists; choose another name, or add --overwrite to replace it"
        )
