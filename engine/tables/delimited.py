"""CSV files as people save them: with any common separator, titles, blank rows, units and totals."""

import codecs
import io
import re
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from copb.errors import InputError
from copb.kernels.arrays import Bools, Int64s
from copb.tables.layout import NUMBER, Layout, layout_of
from copb.tables.table import TOTALS, Part, check_row_count, open_bytes, plain_name

_SAMPLE_BYTES = 100_000
_BLOCK_BYTES = 1 << 24
_UNIT = re.compile(r"[(\[].*[)\]]|[-–°%]|deg\w*\.?|k?m|kg|years?|usd|[$€£]", re.IGNORECASE)
_NOTE_OPENING = re.compile(r"(sources?|notes?)\s*:|[#*©]", re.IGNORECASE)
_MOST_NOTES = 20
_ROWS_TO_JUDGE_BY = 10


def read_delimited(path: Path) -> Part:
    """Every cell as trimmed text, or null where it is empty. Rows are numbered as in a spreadsheet."""
    with open_bytes(path) as stream:
        start = stream.read(_SAMPLE_BYTES)
    layout = layout_of(path, codecs.getincrementaldecoder("utf-8-sig")().decode(start))
    table, passed_over, misfits = _read_cells(path, layout)
    first = layout.header_line + 1
    row_numbers = np.delete(
        np.arange(first, first + len(table) + len(passed_over)), np.array(passed_over, int) - first
    )

    trimmed = [pc.utf8_trim_whitespace(_composed(column)) for column in table.columns]
    filled = [pc.not_equal(column, "") for column in trimmed]
    columns = [pc.if_else(is_filled, column, None) for is_filled, column in zip(filled, trimmed, strict=True)]
    kept = np.logical_or.reduce([np.asarray(is_filled) for is_filled in filled])

    def cells_of(row: int) -> list[str]:
        return [cell for column in columns if (cell := column[row].as_py())]

    rows = np.flatnonzero(kept)
    lone_cells = {
        int(row_numbers[row]): cells[0]
        for row in rows[1:][-_MOST_NOTES:]
        if len(cells := cells_of(row)) == 1 < len(columns) and columns[0][row].is_valid
    }
    short_rows = {row.number: row.text.strip('" ') for row in misfits}
    notes = _closing_notes(lone_cells | short_rows, row_numbers[rows])
    for row in misfits:
        if row.number not in notes:
            raise _wrong_width(path, row)
    if len(table) and not notes:
        _check_ending(path, table.column(-1), row_numbers[-1])
    kept &= ~np.isin(row_numbers, notes)

    is_header = kept & _repeats_header(trimmed, layout.headers)
    kept &= ~is_header
    skipped = {"notes below the table": len(notes), "repeated headers": int(is_header.sum())}
    rows = np.flatnonzero(kept)
    if (
        len(rows) > 1
        and all(map(_UNIT.fullmatch, cells_of(rows[0])))
        and any(map(NUMBER.fullmatch, cells_of(rows[1])))
    ):
        kept[rows[0]], skipped["row of units"] = False, 1
    if len(rows) > 1 and plain_name(cells_of(rows[-1])[0]) in TOTALS:
        kept[rows[-1]], skipped["row of totals"] = False, 1
    table = pa.table(columns, names=layout.headers)
    if not kept.all():
        table, row_numbers = table.filter(kept), row_numbers[kept]
    return Part(str(path), table, layout.headers, row_numbers, layout.decimal_mark, skipped=skipped)


def _repeats_header(columns: list[pa.ChunkedArray], headers: list[str]) -> Bools:
    """Files that were joined end to end repeat their header, and maybe its byte-order mark."""
    matches = map(pc.equal, [pc.utf8_ltrim(columns[0], "\ufeff"), *columns[1:]], headers)
    # A lone column called "employed" may well hold "employed".
    return np.asarray(pc.and_(reduce(pc.and_, matches), len(columns) > 1))


def _closing_notes(candidates: dict[int, str], filled_rows: Int64s) -> list[int]:
    """Of some rows that hold little, those below all data that follow a blank or open like "Source:"."""
    data_rows = filled_rows[~np.isin(filled_rows, list(candidates))]
    if not len(data_rows):
        return []
    below = sorted(number for number in candidates if number > data_rows[-1])
    for position, number in enumerate(below):
        follows_blank = number - 1 not in (data_rows[-1], *below)
        if _NOTE_OPENING.match(candidates[number]) or (follows_blank and " " in candidates[number]):
            return below[position:]
    return []


def _composed(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """macOS writes an accent as a character of its own."""
    return texts if pc.all(pc.string_is_ascii(texts)).as_py() else pc.utf8_normalize(texts, "NFC")


def _check_ending(path: Path, last_column: pa.ChunkedArray, row_number: int) -> None:
    """Catch the two faults at the end of a file that leave its last row with the right number of cells."""
    *others, last = last_column[-_ROWS_TO_JUDGE_BY:].to_pylist()
    if last.endswith(("\n", "\r")):
        raise InputError(f"{path}, row {row_number}: a quotation mark is never closed")
    had_decimals = len(others) > 2 and all(re.fullmatch(r"-?\d+[.,]\d{3,}", cell) for cell in others)
    if had_decimals and re.fullmatch(r"-?\d*[.,]?", last) and last:
        with path.open("rb") as file:
            file.seek(-len(last), io.SEEK_END)
            if file.read() == last.encode():
                raise InputError(
                    f"{path}, row {row_number}: the file looks cut off in the middle of {last!r}; "
                    "if it is whole, end it with a line break"
                )


def _wrong_width(path: Path, row: Any) -> InputError:
    cause = (
        "is the file cut off? If not, give every row a separator for each empty cell"
        if row.actual_columns < row.expected_columns
        else "put quotes round text or numbers that hold the separator, with no space before them"
    )
    return InputError(
        f"{path}, row {row.number}: {row.actual_columns} cells where the header has {row.expected_columns} "
        f"({row.text[:60]!r}); {cause}"
    )


def _read_cells(path: Path, layout: Layout) -> tuple[pa.Table, list[int], list[Any]]:
    """The rows below the header, the numbers of those of another width, and which of those hold text."""
    passed_over: list[int] = []
    misfits = []

    def on_wrong_width(row: Any) -> str:
        passed_over.append(row.number)
        if row.text.strip(f" \t`{layout.separator}"):
            misfits.append(row)
        return "skip" if len(misfits) <= _MOST_NOTES else "error"

    names = [str(position) for position in range(len(layout.headers))]
    schema = pa.schema([(name, pa.string()) for name in names])
    batches, row_count = [], 0
    try:
        # The parser numbers rows only when it runs on one thread.
        for batch in pyarrow.csv.open_csv(
            open_bytes(path),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=_BLOCK_BYTES, skip_rows=layout.header_line, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_wrong_width,
            ),
            pyarrow.csv.ConvertOptions(column_types=schema),
        ):
            batches.append(batch)
            row_count += len(batch)
            check_row_count(str(path), row_count)
    except pa.ArrowInvalid as error:
        if misfits:
            raise _wrong_width(path, misfits[0]) from None
        if "UTF8" in str(error):
            raise UnicodeError from None
        if not re.search("Empty CSV file|Could not skip", str(error)):
            raise
    return pa.Table.from_batches(batches, schema), passed_over, misfits
