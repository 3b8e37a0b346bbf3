"""A user's table, which remembers where each row came from so that messages can point at it."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache
from pathlib import Path

import pyarrow as pa

from copb.errors import InputError
from copb.kernels.arrays import Int64s

Box = tuple[float, float, float, float]
"""West, south, east and north, in degrees."""
MAX_ROWS = 50_000_000
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
TOTALS = {"total", "totals", "grand_total", "sum"}
_COLUMNS_SHOWN = 15


class DecimalMark(IntEnum):
    """What a file as a whole shows of how it writes numbers, from the least telling up."""

    EITHER = 0
    """Semicolons and no fractions: 1.234 is in doubt, and so is 1,234."""
    UNSHOWN = 1
    """1.234 is a fraction, and 1,234 is in doubt."""
    POINT = 2
    COMMA = 3


def decimal_evidence(mark: str) -> str:
    """A pattern for the numbers in which "." or "," cannot be marking thousands."""
    other = "," if mark == "." else "."
    return rf"[{mark}](\d\d?|\d{{4,}})$|^[-+]?(0|\d{{4,}})[{mark}]|[{other}].*[.,]"


def plain_name(text: str) -> str:
    """One spelling for a header or a keyword: "Home Lon", "home-lon" and "HOME_LON" are all home_lon."""
    folded = re.sub("['’]", "", unicodedata.normalize("NFKC", text).casefold())
    # Marks are vowels in Thai and Devanagari, yet a pattern's \w leaves them out.
    return "_".join("".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in folded).split())


def spelling_key(label: str) -> str:
    """The same for labels that differ only in typing. Unlike `plain_name`, it tells "<25" from ">25"."""
    return " ".join(unicodedata.normalize("NFKC", label).replace("’", "'").casefold().split()).rstrip(".")


def column_name(header: str) -> str:
    """A header's plain name, without a note such as that in "Latitude (deg)"."""
    return plain_name(re.sub(r"(?<=\w)\s*[(\[](°|deg\w*|wgs ?84)[)\]]", "", header, flags=re.IGNORECASE))


@lru_cache(4096)
def column_key(header: str) -> str:
    """What headers are matched by, so that "homeLon" is home_lon too."""
    return column_name(header).replace("_", "")


def open_bytes(path: Path) -> pa.NativeFile:
    return pa.input_stream(path, COMPRESSIONS.get(path.suffix.lower()))


def check_row_count(source: str, row_count: int) -> None:
    if row_count > MAX_ROWS:
        raise InputError(
            f"{source}: more than {MAX_ROWS:,} rows, which is the limit; cut it down to one region"
        )


@dataclass(frozen=True)
class Request:
    """What a caller needs of a table, so that a reader may save work. See `read_table`."""

    columns: Collection[str] | None
    repetitive: Collection[str]
    near: Box | None


@dataclass(frozen=True)
class Part:
    """The rows that one file gave."""

    source: str
    data: pa.Table
    headers: Sequence[str]
    """The file's own headers, those of unread columns too."""
    row_numbers: Int64s | None = None
    """Each row's number in the file, where that is not simply its position from 1."""
    decimal_mark: DecimalMark = DecimalMark.UNSHOWN
    crs: object = None
    """The coordinate system that the file declares for its geometry, if it does."""
    skipped: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class InputTable:
    """Columns under plain names, with cells as the file had them: a CSV file's are all text."""

    source: str
    data: pa.Table
    parts: Sequence[Part]
    skipped: dict[str, int]
    """Rows left out, by reason. Blank rows are not rows."""

    def __len__(self) -> int:
        return int(self.data.num_rows)

    def find(self, *names: str) -> str | None:
        """The column that has the first of these names, however it is spelled."""
        columns = {column_key(column): column for column in self.data.column_names}
        return next((columns[key] for key in map(column_key, names) if key in columns), None)

    def require(self, *names: str) -> str:
        """Like `find`, but a table with none of the names is refused."""
        column = self.find(*names)
        if column is None:
            raise self.missing(f"{names[0]} column", f"add one, or rename yours to {names[0]}")
        return column

    def missing(self, what: str, fix: str) -> InputError:
        headers = [header for header in self.parts[0].headers if header]
        found = ", ".join(repr(header[:40]) for header in headers[:_COLUMNS_SHOWN])
        more = ", ..." if len(headers) > _COLUMNS_SHOWN else ""
        return InputError(f"{self.source}: no {what} among {found}{more}; {fix}")

    def place_of(self, row: int) -> str:
        """The file and row number of a position in `data`."""
        for part in self.parts:
            if row < part.data.num_rows:
                break
            row -= part.data.num_rows
        return f"{part.source}, row {row + 1 if part.row_numbers is None else part.row_numbers[row]}"

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.place_of(int(row))}: {cause}")

    def cell_error(self, row: int, column: str, cause: str) -> InputError:
        """An error that quotes a cell: "FILE, row 3: lon is 'abc', CAUSE"."""
        value = self.data[column][int(row)].as_py()
        shown = "empty" if value is None else repr(str(value)[:60])
        return self.error(row, f"{column} is {shown}, {cause}")
