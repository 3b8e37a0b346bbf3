"""Opens a run folder. docs/output.md describes its format."""

import datetime
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from copb.errors import InputError

FORMAT = "copb run"
FORMAT_VERSION = 1
MANIFEST = "run.json"
JOURNAL = "journal"
TABLES = ("people", "plans", "stays")
TEACHER = "teacher"
"""Where plans or answers are read, this word names the model-labelled run that ships with copb."""


def source_folder(source: "str | Path | Run") -> Path:
    return Path(__file__).with_name(TEACHER) if source == TEACHER else Path(source)


def part_name(residents: range) -> str:
    return f"part-{residents.start:010d}-{residents.stop:010d}"


def part_path(folder: Path, table: str, residents: range) -> Path:
    return folder / table / f"{part_name(residents)}.arrow"


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    if not path.is_file():
        cause = f"it has no {MANIFEST}" if folder.exists() else "it does not exist"
        raise InputError(f"{folder} is not a run folder: {cause}")
    try:
        manifest = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}") from None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise InputError(f"{folder} is not a run folder: copb did not write its {MANIFEST}")
    if manifest.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"{folder} has run format {manifest.get('format_version')}, and this copb reads "
            f"format {FORMAT_VERSION}; upgrade copb"
        )
    return manifest


@dataclass(frozen=True)
class Run:
    folder: Path
    manifest: dict[str, Any] = field(repr=False)
    """The contents of run.json."""

    @classmethod
    def open(cls, folder: "str | Path | Run") -> "Run":
        """Open a finished run. One that lacks residents is refused: it would pass for a whole city."""
        path = folder.folder if isinstance(folder, Run) else Path(folder)
        run = cls(path, read_manifest(path))
        wanted = run.manifest["settings"]["people"]
        for table in TABLES:
            if (found := sum(map(len, run.part_ranges(table)))) != wanted:
                raise InputError(
                    f"{path} is unfinished: {table}/ holds {found:,} of {wanted:,} residents; "
                    "run the same `copb generate` again, for every shard"
                )
        return run

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def timezone(self) -> str:
        return str(self.manifest["timezone"])

    @property
    def dates(self) -> list[datetime.date]:
        settings = self.manifest["settings"]
        return consecutive_dates(datetime.date.fromisoformat(settings["start_date"]), settings["days"])

    def part_ranges(self, table: str) -> list[range]:
        """The residents in each part, by their positions in the run."""
        paths = sorted((self.folder / table).glob(f"part-{'[0-9]' * 10}-{'[0-9]' * 10}.arrow"))
        return [range(*map(int, path.stem.split("-")[1:])) for path in paths]

    def part(self, table: str, residents: range) -> pa.Table:
        path = part_path(self.folder, table, residents)
        try:
            with pa.memory_map(str(path)) as file:
                return pa.ipc.open_file(file).read_all()
        except pa.ArrowInvalid as error:
            raise InputError(
                f"{path} is damaged ({error}); delete it and run the same `copb generate`"
            ) from None

    def parts(self, table: str) -> Iterator[pa.Table]:
        """Each part of "stays", "people" or "plans": whole residents, in order of resident and time."""
        return (self.part(table, residents) for residents in self.part_ranges(table))

    def table(self, table: str = "stays") -> pa.Table:
        """All of "stays", "people" or "plans", mapped from disk."""
        return pa.concat_tables(self.parts(table))


def consecutive_dates(first: datetime.date, days: int) -> list[datetime.date]:
    return [first + datetime.timedelta(day) for day in range(days)]
