"""Reads marginal shares: one row for each attribute and value, and optionally for each zone."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from copb.errors import InputError
from copb.kernels.arrays import Floats, Int64s
from copb.people.listing import ZONE_HEADERS
from copb.people.shares import Marginal
from copb.people.table import NOT_PROFILE, checked_weights
from copb.tables.cells import first_true, is_text, labels, texts
from copb.tables.columns import to_numpy
from copb.tables.table import TOTALS, InputTable, plain_name

if TYPE_CHECKING:
    from copb.people.zoning import Zoning

_ATTRIBUTE = ("attribute", "variable", "characteristic", "column")
_VALUE = ("value", "category", "level")
_SHARE = ("share", "percent", "percentage", "proportion", "fraction")
_COUNT = ("count", "people", "population", "weight")
_ROUNDING = 0.03


def is_shares_table(table: InputTable) -> bool:
    return bool(table.find("attribute") or (table.find(*_ATTRIBUTE) and table.find(*_VALUE)))


def read_marginals(table: InputTable, zoning: "Zoning | None") -> tuple[list[Marginal], Floats | None]:
    """Each attribute's shares in each zone, and the zones' sizes if the table counts people.

    With no zone column there is one row of shares. Otherwise, rows with no zone stand for every zone that
    says nothing of that attribute.
    """
    amount_column = table.require(*_SHARE, *_COUNT)
    is_share = table.find(*_SHARE) == amount_column
    amounts = checked_weights(_without_percent_signs(table, amount_column), amount_column)
    attributes, values = (_filled(table, table.require(*names)) for names in (_ATTRIBUTE, _VALUE))
    # Census tables follow each attribute's values with their total.
    is_value = np.array([plain_name(value) not in TOTALS for value in values.to_pylist()])
    zone, zone_count = np.full(len(table), -1), 0
    if zone_column := table.find(*ZONE_HEADERS):
        if zoning is None:
            raise InputError(f"{table.source}: its shares are by zone; give the zones' polygons with --zones")
        zone, zone_count = zoning.positions_of(table, zone_column), len(zoning.zones)

    names = pa.array([plain_name(name) for name in attributes.unique().to_pylist()])
    names = names.take(pc.index_in(attributes, attributes.unique())).dictionary_encode()
    amounts_of: dict[str, tuple[pa.Array, Floats]] = {}
    for code, name in enumerate(names.dictionary.to_pylist()):
        rows = np.flatnonzero((to_numpy(names.indices) == code) & is_value)
        if not len(rows):
            continue
        if name in (*NOT_PROFILE, "zone", ""):
            raise table.error(rows[0], f"{attributes[rows[0]]} cannot be an attribute; rename it")
        amounts_of[name] = _by_zone_and_value(
            table, rows, zone[rows], zone_count, labels(values.take(rows)), amounts[rows]
        )
    if not amounts_of:
        raise InputError(f"{table.source}: it has only totals; add a row for each attribute and value")

    sizes = np.max([matrix.sum(axis=1) for _, matrix in amounts_of.values()], axis=0)[:-1]
    is_needed = np.array([True])
    if zoning and zone_count:
        is_needed = sizes > 0 if zoning.people is None or not is_share else zoning.people > 0
        zoning.is_inhabited = is_needed = is_needed if is_needed.any() else np.ones(zone_count, bool)
    marginals = []
    for name, (words, matrix) in amounts_of.items():
        # The last row is for no zone in particular.
        matrix = (
            np.where(matrix[:-1].any(axis=1, keepdims=True), matrix[:-1], matrix[-1])
            if zone_count
            else matrix
        )
        totals = matrix.sum(axis=1)
        is_whole = (
            (abs(totals - 1) <= _ROUNDING) | (abs(totals / 100 - 1) <= _ROUNDING) if is_share else totals > 0
        )
        for position in np.flatnonzero(is_needed & ~is_whole)[:1]:
            where = f" in zone {zoning.zones.ids[position]}" if zoning and zone_count else ""
            fix = (
                "shares must add up to 1 or 100, and counts go in a column called count"
                if totals[position]
                else "add rows for it"
            )
            raise InputError(f"{table.source}: {name} adds up to {totals[position]:g}{where}; {fix}")
        marginals.append(
            Marginal(pa.table({name: words}), matrix / np.where(totals, totals, 1)[:, np.newaxis])
        )
    return marginals, sizes if sizes.any() and not is_share else None


def _without_percent_signs(table: InputTable, column: str) -> InputTable:
    if not is_text(table.data[column].type):
        return table
    bare = pc.utf8_rtrim(table.data[column], "% \u00a0")
    return replace(table, data=table.data.set_column(table.data.column_names.index(column), column, bare))


def _filled(table: InputTable, column: str) -> pa.Array:
    words = texts(table, column)
    if (row := first_true(words.is_null())) is not None:
        raise table.cell_error(row, column, "but every row of shares needs one")
    return words


def _by_zone_and_value(
    table: InputTable, rows: Int64s, zone: Int64s, zone_count: int, values: pa.Array, amounts: Floats
) -> tuple[pa.Array, Floats]:
    """One attribute's values in order, and its amounts with shape (zones + 1, values)."""
    words = values.unique().sort()
    position = to_numpy(pc.index_in(values, words))
    first = np.unique(zone * len(words) + position, return_index=True)[1]
    for repeat in np.setdiff1d(np.arange(len(rows)), first)[:1]:
        raise table.error(
            rows[repeat], f"{values[repeat].as_py()!r} is given twice for one attribute; keep one row"
        )
    matrix = np.zeros((zone_count + 1, len(words)))
    matrix[zone, position] = amounts
    return words, matrix
