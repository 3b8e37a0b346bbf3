"""A column as text, numbers or ids, however its cells were typed. Empty cells are null, or NaN."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from copb.errors import InputError
from copb.kernels.arrays import Floats
from copb.tables.columns import from_texts, to_numpy
from copb.tables.table import DecimalMark, InputTable, decimal_evidence, spelling_key

_MOST_LABELS = 10_000
_NO_VALUE = r"^(|-+|\.|\?|#?n/?a|nan|nat|null|none|<na>|\\n)$"
_NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_WHOLE_NUMBER = r"^(0|-?[1-9]\d{0,17})(\.0+)?$"
_CURRENCIES = "$€£¥₹"
_AMOUNT = rf"^[{_CURRENCIES}]?\pZ?[-+]?\d[\d.,'’\pZ]*([eE][-+]?\d+)?[{_CURRENCIES}]?$|^[-+]?[.,]\d+$"
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}({group}\d{{3}})+([.,]\d*)?$"


def whole(column: pa.ChunkedArray) -> pa.Array:
    """One array, without a copy where the column is one already."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def is_text(arrow_type: pa.DataType) -> bool:
    return bool(pa.types.is_string(arrow_type) or pa.types.is_large_string(arrow_type))


def first_true(flags: pa.Array) -> int | None:
    position = pc.index(flags, True).as_py()
    return None if position < 0 else int(position)


def texts(table: InputTable, column: str) -> pa.Array:
    """Trimmed strings."""
    try:
        strings = pc.utf8_trim_whitespace(whole(table.data[column].cast(pa.string())))
    except pa.ArrowException:
        raise InputError(f"{table.source}: {column} must hold text, not {table.data[column].type}") from None
    return pc.if_else(pc.equal(strings, ""), None, strings)


def without_placeholders(strings: pa.Array) -> pa.Array:
    """Null for the likes of "NA", "n/a" and "-"."""
    return pc.if_else(pc.match_substring_regex(strings, _NO_VALUE, ignore_case=True), None, strings)


def numbers(table: InputTable, column: str, *, small: bool = False) -> Floats:
    """Finite numbers, or NaN. `small` ones, such as degrees, have no thousands: any comma is decimal."""
    cells = table.data[column]
    if pa.types.is_dictionary(cells.type) or is_text(cells.type):
        cells = _parse_numbers(table, column, small)
    try:
        floats = cells.cast(pa.float64(), safe=False)
    except pa.ArrowException:
        raise InputError(f"{table.source}: {column} must hold numbers, not {cells.type}") from None
    values = np.require(np.asarray(floats) if floats.null_count else to_numpy(floats), np.float64, "C")
    infinite = np.isinf(values)
    if infinite.any():
        raise table.cell_error(int(infinite.argmax()), column, "which is not a finite number")
    return values


def ids(table: InputTable, column: str, *, optional: bool = False) -> pa.Array:
    """int64 if every id is a plain whole number, else strings, so that 007 stays "007".

    Where an id is `optional`, the likes of "NA" mean that there is none.
    """
    cells = table.data[column]
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        if pa.types.is_floating(cells.type):
            cells = pc.if_else(pc.is_nan(cells), None, cells)
        try:
            return whole(cells.cast(pa.int64()))
        except pa.ArrowInvalid:
            return whole(cells.cast(pa.string()))
    if pa.types.is_fixed_size_binary(cells.type):
        return pa.array([cell and cell.hex() for cell in cells.to_pylist()], pa.string())
    strings = whole(cells.cast(pa.string())) if is_text(cells.type) else texts(table, column)
    strings = without_placeholders(strings) if optional else strings
    if not _all_match(strings[:100], _WHOLE_NUMBER):
        return strings
    # Casting there and back spares millions of ids a pattern match.
    has_points = pc.any(pc.match_substring(strings, ".")).as_py()
    digits = pc.replace_substring_regex(strings, r"\.0+$", "") if has_points else strings
    try:
        integers = digits.cast(pa.int64())
    except pa.ArrowInvalid:
        return strings
    return integers if integers.cast(pa.string()).equals(digits) else strings


def inferred(table: InputTable, column: str) -> pa.Array:
    """A column of unknown meaning: int64 or float64 if it holds only numbers, else labels."""
    cells = table.data[column]
    if not (is_text(cells.type) or pa.types.is_dictionary(cells.type)):
        return whole(cells)
    strings = texts(table, column)
    filled = without_placeholders(strings)
    has_codes = pc.any(pc.match_substring_regex(filled, r"^0\d")).as_py()
    if has_codes or filled.null_count == len(filled) or not _all_match(filled, _AMOUNT):
        return labels(strings)
    if _all_match(filled, r"^-?\d{1,18}$"):
        return filled.cast(pa.int64())
    try:
        floats = pa.array(numbers(table, column), from_pandas=True)
    except InputError:
        return labels(strings)
    return floats.cast(pa.int64()) if _all_match(floats.cast(pa.string()), _WHOLE_NUMBER) else floats


def labels(strings: pa.Array) -> pa.Array:
    """The commonest spelling for labels that differ only in typing, as "Female" and "FEMALE" do."""
    counts = strings.drop_null().value_counts()
    if len(counts) > _MOST_LABELS:
        return strings
    spellings = counts.field("values").take(pc.array_sort_indices(counts.field("counts"), "descending"))
    commonest: dict[str, str] = {}
    chosen = []
    for spelling in spellings.to_pylist():
        chosen.append(commonest.setdefault(spelling_key(spelling), " ".join(spelling.split())))
    return from_texts(chosen).take(pc.index_in(strings, spellings))


def _all_match(strings: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(strings, pattern), min_count=0).as_py())


def _parse_numbers(table: InputTable, column: str, small: bool) -> Any:
    mark = max(part.decimal_mark for part in table.parts)
    if small or mark in (DecimalMark.UNSHOWN, DecimalMark.POINT):
        try:
            return table.data[column].cast(pa.float64())
        except pa.ArrowException:
            pass
    strings = without_placeholders(pc.utf8_normalize(texts(table, column), "NFKC"))
    strings = pc.replace_substring(strings, "−", "-")
    if not small:
        strings = _without_thousands(table, column, pc.utf8_trim(strings, f" {_CURRENCIES}"), mark)
    strings = pc.replace_substring(pc.utf8_rtrim(strings, "°"), ",", ".")
    wrong = first_true(pc.invert(pc.match_substring_regex(strings, _NUMBER, ignore_case=True)))
    if wrong is not None:
        raise table.cell_error(wrong, column, "which is not a number; correct it or remove the row")
    return strings.cast(pa.float64())


def _without_thousands(table: InputTable, column: str, strings: pa.Array, mark: DecimalMark) -> pa.Array:
    """The column's own numbers tell which mark is decimal or, failing that, the file's."""

    def grouped_by(group: str) -> pa.Array:
        return pc.match_substring_regex(strings, _GROUPED.format(group=re.escape(group)))

    comma, point = (pc.any(pc.match_substring_regex(strings, decimal_evidence(c))).as_py() for c in ",.")
    if not (comma or point):
        comma = mark == DecimalMark.COMMA
        has_points = pc.any(pc.match_substring(strings, ".")).as_py()
        point = mark == DecimalMark.POINT or (mark == DecimalMark.UNSHOWN and has_points)
    if not (comma or point):
        for group, name in ((",", "comma"), (".", "point")):
            if (unclear := first_true(grouped_by(group))) is not None:
                cause = f"whose {name} could mark thousands (remove it) or decimals (add a 0 at the end)"
                raise table.cell_error(unclear, column, cause)
    for group in " '’" + ("" if comma else ",") + ("" if point else "."):
        strings = pc.if_else(grouped_by(group), pc.replace_substring(strings, group, ""), strings)
    return strings
