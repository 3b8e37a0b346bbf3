"""How a CSV file is laid out, judged by its first rows: its separator, its header and its decimal mark."""

import csv
import io
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from copb.errors import InputError
from copb.tables.table import DecimalMark, decimal_evidence

NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
_SEPARATORS = "\t;|,"
"""A tie goes to the earlier one, since commas also occur inside numbers."""
_SAMPLE_ROWS = 200
_MOST_TITLE_LINES = 10

_Rows = dict[int, list[str]]
"""Rows that are not blank, by the line on which each ends."""


class Layout(NamedTuple):
    separator: str
    headers: list[str]
    header_line: int
    decimal_mark: DecimalMark


def layout_of(path: Path, sample: str) -> Layout:
    """The separator is the one that gives most rows one width."""
    rows_by_separator = {separator: _rows_of(sample, separator) for separator in _SEPARATORS}
    shapes = {separator: _usual_shape(rows) for separator, rows in rows_by_separator.items()}
    separator = max(_SEPARATORS, key=lambda separator: (shapes[separator][0] > 1, shapes[separator][1]))
    width, rows = shapes[separator][0], rows_by_separator[separator]
    if width == 1:
        separator, rows = "\t", rows_by_separator["\t"]
    if not rows:
        raise InputError(f"{path}: the file is empty")

    line = _header_line(rows, width)
    if _is_data(rows, line):
        raise InputError(
            f"{path}, row {line}: {separator.join(rows[line])[:60]!r} looks like data, not a header; "
            "add a first row that names the columns"
        )
    return Layout(separator, rows[line], line, _decimal_mark(rows, separator))


def _rows_of(sample: str, separator: str) -> _Rows:
    reader = csv.reader(io.StringIO(sample, newline=""), delimiter=separator, skipinitialspace=True)
    rows = {}
    for _, raw_cells in zip(range(_SAMPLE_ROWS), reader, strict=False):
        cells = [cell.strip() for cell in raw_cells]
        if any(cells) and not cells[0].startswith(("sep=", "```")):
            rows[reader.line_num] = cells
    return rows


def _usual_shape(rows: _Rows) -> tuple[int, int]:
    """The width that accounts for most cells, and how many rows have it."""
    widths = Counter(map(len, rows.values()))
    return max(widths.items(), key=lambda shape: (shape[0] * shape[1], shape[0]), default=(1, 0))


def _header_line(rows: _Rows, width: int) -> int:
    """The first row full of words, unless that is a title as wide as the table."""
    words = {line: _word_count(cells) for line, cells in rows.items()}
    most = max(words[line] for line, cells in rows.items() if len(cells) == width)
    # A row of another width must beat every row of the usual one: then it is the data that do not fit.
    first, *others = (
        line
        for line, count in words.items()
        if (count >= 0.8 * most if len(rows[line]) == width else count > most)
    )
    after_blanks = (line for line in others if line <= _MOST_TITLE_LINES and line - 1 not in rows)
    return next((line for line in after_blanks if _heads_a_table(rows, line)), first)


def _word_count(cells: list[str]) -> int:
    unnamed_index = not cells[0]  # as pandas and R write it
    return unnamed_index + len({cell for cell in cells if cell and not NUMBER.fullmatch(cell)})


def _columns_below(rows: _Rows, line: int) -> list[tuple[str, ...]]:
    """A header that comes again, as where files were joined, is not part of its columns."""
    top = rows[line]
    below = (cells for at, cells in rows.items() if at > line and len(cells) == len(top) and cells != top)
    return list(zip(*below, strict=True))


def _heads_a_table(rows: _Rows, line: int) -> bool:
    """Whether a row is all words that occur nowhere else, with a column of numbers under one of them."""
    elsewhere = {cell for at, cells in rows.items() if at != line for cell in cells}
    is_named = all(cell and not NUMBER.fullmatch(cell) and cell not in elsewhere for cell in rows[line])
    return is_named and any(all(map(NUMBER.fullmatch, column)) for column in _columns_below(rows, line))


def _is_data(rows: _Rows, line: int) -> bool:
    """A header may hold a year, but then no fraction, and nothing that its own column holds."""
    numbers = [cell for cell in rows[line] if NUMBER.fullmatch(cell)]
    columns = zip(rows[line], _columns_below(rows, line), strict=False)
    recurs = any(cell and cell in column for cell, column in columns)
    return bool(numbers) and (recurs or any(re.search(r"\d[.,]\d{3}", number) for number in numbers))


def _decimal_mark(rows: _Rows, separator: str) -> DecimalMark:
    numbers = [cell for row in rows.values() for cell in row if re.fullmatch(r"-?[\d.,]*\d[.,]\d+", cell)]
    comma, point = (
        any(re.search(decimal_evidence(mark), number) and number.count(mark) == 1 for number in numbers)
        for mark in ",."
    )
    if comma:
        return DecimalMark.UNSHOWN if separator == "," else DecimalMark.COMMA
    if separator != ";":
        return DecimalMark.POINT if point else DecimalMark.UNSHOWN
    if point:
        return DecimalMark.UNSHOWN
    return DecimalMark.COMMA if any(number.count(",") == 1 for number in numbers) else DecimalMark.EITHER
