"""CSV files as people save them: with any common separator, titles, blank rows, units and totals."""

import codecs
import csv
import io
import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from copb.errors import InputError
from copb.tables.table import Part, check_row_count, plain_name

_SEPARATORS = "\t;|,"
"""A tie goes to the earlier one, since commas also occur inside numbers."""
_SAMPLE_BYTES = 100_000
_SAMPLE_ROWS = 200
_BLOCK_BYTES = 1 << 24
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
_TOTALS = {"total", "totals", "grand_total", "sum"}
_UNIT = re.compile(r"[(\[].*[)\]]|[-–°%]|deg\w*\.?|k?m|kg|years?|usd|[$€£]", re.IGNORECASE)
_ROWS_TO_JUDGE_BY = 10


class _Layout(NamedTuple):
    separator: str
    headers: list[str]
    header_line: int
    decimal_comma: bool


def read_delimited(path: Path) -> Part:
    """Every cell as trimmed text, or null where it is empty. Rows are numbered as in a spreadsheet."""
    with pa.input_stream(path) as stream:
        start = stream.read(_SAMPLE_BYTES)
    layout = _layout_of(path, codecs.getincrementaldecoder("utf-8-sig")().decode(start))
    table, passed_over = _read_cells(path, layout)
    first = layout.header_line + 1
    row_numbers = np.delete(
        np.arange(first, first + len(table) + len(passed_over)), np.array(passed_over, int) - first
    )

    if len(table):
        _check_ending(path, table.column(-1), row_numbers[-1])

    trimmed = [pc.utf8_trim_whitespace(_composed(column)) for column in table.columns]
    filled = [pc.not_equal(column, "") for column in trimmed]
    columns = [pc.if_else(is_filled, column, None) for is_filled, column in zip(filled, trimmed, strict=True)]
    table = pa.table(columns, names=layout.headers)
    kept = np.logical_or.reduce([np.asarray(is_filled) for is_filled in filled])

    def cells_of(row: int) -> list[str]:
        return [cell for column in columns if (cell := column[row].as_py())]

    skipped = {}
    rows = np.flatnonzero(kept)
    if (
        len(rows) > 1
        and all(map(_UNIT.fullmatch, cells_of(rows[0])))
        and any(map(_NUMBER.fullmatch, cells_of(rows[1])))
    ):
        kept[rows[0]], skipped["row of units"] = False, 1
    if len(rows) > 1 and plain_name(cells_of(rows[-1])[0]) in _TOTALS:
        kept[rows[-1]], skipped["row of totals"] = False, 1
    if not kept.all():
        table, row_numbers = table.filter(kept), row_numbers[kept]
    return Part(str(path), table, layout.headers, row_numbers, layout.decimal_comma, skipped=skipped)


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


def _layout_of(path: Path, sample: str) -> _Layout:
    """The separator is the one that gives most rows one width. The header is the first row full of words."""
    rows_by_separator = {separator: _rows_of(sample, separator) for separator in _SEPARATORS}
    shapes = {separator: _usual_shape(rows) for separator, rows in rows_by_separator.items()}
    separator = max(_SEPARATORS, key=lambda separator: (shapes[separator][0] > 1, shapes[separator][1]))
    width, rows = shapes[separator][0], rows_by_separator[separator]
    if width == 1:
        separator, rows = "\t", rows_by_separator["\t"]
    if not rows:
        raise InputError(f"{path}: the file is empty")

    words = {line: _word_count(cells) for line, cells in rows.items()}
    most = max(words[line] for line, cells in rows.items() if len(cells) == width)
    # A row of another width must beat every row of the usual one: then it is the data that do not fit.
    header_line = next(
        line
        for line, count in words.items()
        if (count >= 0.8 * most if len(rows[line]) == width else count > most)
    )
    comma_number = r"-?[\d.]+,\d+" if separator == ";" else r"-?[\d.]+,(\d\d?|\d{4,})"
    decimal_comma = separator != "," and any(
        re.fullmatch(comma_number, cell) for row in rows.values() for cell in row
    )
    return _Layout(separator, rows[header_line], header_line, decimal_comma)


def _rows_of(sample: str, separator: str) -> dict[int, list[str]]:
    """The first rows that are not blank, by the line on which each ends."""
    reader = csv.reader(io.StringIO(sample, newline=""), delimiter=separator, skipinitialspace=True)
    rows = {}
    for _, raw_cells in zip(range(_SAMPLE_ROWS), reader, strict=False):
        cells = [cell.strip() for cell in raw_cells]
        if any(cells) and not cells[0].startswith(("sep=", "```")):
            rows[reader.line_num] = cells
    return rows


def _usual_shape(rows: dict[int, list[str]]) -> tuple[int, int]:
    """The width that accounts for most cells, and how many rows have it."""
    widths = Counter(map(len, rows.values()))
    return max(widths.items(), key=lambda shape: (shape[0] * shape[1], shape[0]), default=(1, 0))


def _word_count(cells: list[str]) -> int:
    unnamed_index = not cells[0]  # as pandas and R write it
    return unnamed_index + len({cell for cell in cells if cell and not _NUMBER.fullmatch(cell)})


def _read_cells(path: Path, layout: _Layout) -> tuple[pa.Table, list[int]]:
    """The rows below the header, and the numbers of the lines of mere spaces among them."""
    passed_over: list[int] = []
    broken = []

    def on_wrong_width(row: Any) -> str:
        if row.text.strip(f" \t`{layout.separator}"):
            broken.append(row)
            return "error"
        passed_over.append(row.number)
        return "skip"

    names = [str(position) for position in range(len(layout.headers))]
    schema = pa.schema([(name, pa.string()) for name in names])
    batches, row_count = [], 0
    try:
        # The parser numbers rows only when it runs on one thread.
        for batch in pyarrow.csv.open_csv(
            pa.input_stream(path),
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
        if broken:
            row = broken[0]
            cause = (
                "is the file cut off?"
                if row.actual_columns < len(names)
                else "put quotes round text or numbers that hold the separator"
            )
            raise InputError(
                f"{path}, row {row.number}: {row.actual_columns} cells where the header has {len(names)} "
                f"({row.text[:60]!r}); {cause}"
            ) from None
        if "UTF8" in str(error):
            raise UnicodeError from None
        if not re.search("Empty CSV file|Could not skip", str(error)):
            raise
    return pa.Table.from_batches(batches, schema), passed_over
