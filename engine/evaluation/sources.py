"""Opens the days to be judged, whether they are a run or another tool's table of stays."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from copb.errors import InputError
from copb.evaluation.days import Days, Labels, cut, has
from copb.evaluation.labelling import with_inferred_intentions
from copb.places.city import City
from copb.runs.folder import MANIFEST, Run
from copb.tables.stays import read_stays


class Source:
    """A run is read a part at a time; any other table is read whole."""

    def __init__(self, source: Any, role: str, timezone: str | None = None) -> None:
        """`role` names a table in memory in errors. `timezone` is for times that carry a UTC offset."""
        self.name = os.fspath(source) if isinstance(source, str | os.PathLike) else role
        if isinstance(source, str | os.PathLike):
            if (Path(source) / MANIFEST).exists():
                source = Run.open(Path(source))
            elif (Path(source) / "stays").is_dir():
                source = Path(source) / "stays"
        self.run = source if isinstance(source, Run) else None
        self._table = None if self.run else read_stays(source, timezone=timezone)
        self.inferred = False
        """Whether its intentions were inferred, and not given."""

    def infer_intentions(self, city: City) -> None:
        """Labels a table that has coordinates and no intentions."""
        if self._table is not None and has(self._table, "lon") and not has(self._table, "intention"):
            self._table, self.inferred = with_inferred_intentions(self._table, city, self.name), True

    def stays(self) -> Iterator[pa.Table]:
        return self.run.parts("stays") if self.run else iter([self._table])

    def days(self, labels: Labels) -> Iterator[Days]:
        return (cut(part, labels, self.name) for part in self.stays())

    def whole(self) -> tuple[Labels, Days]:
        """All the days at once, with the labels that they use."""
        stays = pa.concat_tables(self.stays())
        labels = Labels.of(stays)
        days = cut(stays, labels, self.name)
        if not len(days):
            raise self.empty_error()
        return labels, days

    def empty_error(self) -> InputError:
        return InputError(
            f"{self.name}: no stay falls between 04:00 and midnight, the hours that are compared."
        )
