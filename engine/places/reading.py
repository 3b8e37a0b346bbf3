"""`read_places`: any source of places, mapped to intentions, clipped and checked."""

import os
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from copb.errors import InputError
from copb.intentions import Intentions
from copb.kernels.arrays import Bools, Floats, Int8s
from copb.places import sources
from copb.places.area import Area, load_area
from copb.places.mapping import IGNORED, Mapping, Rule
from copb.places.places import UNMAPPED, Places
from copb.places.repeats import repeated_ids
from copb.tables.cells import ids, numbers
from copb.tables.columns import from_numpy, to_numpy
from copb.tables.coordinates import failed_geocodes, required_coordinates
from copb.tables.reading import read_table
from copb.tables.table import InputTable

_OSM_ENDINGS = (".pbf", ".osm", ".osm.gz", ".osm.bz2")
_CATEGORIES_SHOWN = 5


class _Sieve:
    """The rows still kept, and how many were left out for each reason."""

    def __init__(self, skipped: dict[str, int]):
        self.kept: Bools | None = None
        self.skipped = Counter(skipped)

    def drop(self, reason: str, rows: Bools) -> None:
        rows = rows if self.kept is None else rows & self.kept
        if count := int(np.count_nonzero(rows)):
            self.skipped[reason] += count
            self.kept = ~rows if self.kept is None else self.kept & ~rows

    def apply(self, column: Any) -> Any:
        if column is None or self.kept is None:
            return column
        return (
            column[self.kept]
            if isinstance(column, np.ndarray)
            else column.take(from_numpy(np.flatnonzero(self.kept)))
        )


def read_places(
    source: Any, intentions: Intentions, mapping: Any = None, bbox: Any = None, boundary: Any = None
) -> Places:
    """A city's places, of which at least one serves an intention."""
    places = read_any_places(source, intentions, mapping, bbox, boundary)
    if places.kind.max() == UNMAPPED:
        examples = ", ".join(repr(word) for word, _ in unmapped_categories(places)[:_CATEGORIES_SHOWN])
        raise InputError(
            f"{places.source}: no category maps to an intention (the commonest: {examples}); "
            "give --mapping a CSV file with the columns category and intention"
        )
    return places


def read_any_places(source: Any, intentions: Intentions, mapping: Any, bbox: Any, boundary: Any) -> Places:
    """`read_places`, except that all may be unmapped."""
    area = load_area(bbox, boundary)
    box = None if area is None else area.box
    if extracts := _osm_files(source):
        from copb.places.osm import read_osm

        rules, vocabulary = Mapping(intentions, "osm", mapping), "osm"
        table = read_osm(Path(source), extracts, rules, box)
        category = sources.categories_of(table)[0]
    else:
        wanted, repetitive = sources.WANTED_COLUMNS, sources.CATEGORY_HEADERS
        table = read_table(source, wanted, what="city", repetitive=repetitive, near=box)
        category, vocabulary = sources.categories_of(table)
        rules = Mapping(intentions, vocabulary, mapping)

    lon, lat = required_coordinates(table)
    kind, weight = _kinds_and_weights(table, category, rules)
    sieve = _Sieve(table.skipped)
    _drop_misplaced(sieve, table.source, lon, lat, area)
    for is_closed in sources.closed(table, vocabulary):
        sieve.drop("closed", is_closed)
    sieve.drop("left out by the mapping", kind == IGNORED)
    if weight is not None:
        sieve.drop("zero weight", weight == 0)
    poi_id = _unique_ids(table, sieve, lon, lat, kind)

    columns = (poi_id, lon, lat, kind, weight, sources.names_of(table), category)
    poi_id, lon, lat, kind, weight, name, category = map(sieve.apply, columns)
    if not len(lon):
        reasons = ", ".join(f"{reason}: {count:,}" for reason, count in sieve.skipped.items())
        raise InputError(f"{table.source}: no place is left ({reasons})")
    return Places(table.source, poi_id, lon, lat, kind, weight, name, category, dict(sieve.skipped))


def unmapped_categories(places: Places) -> list[tuple[str, int]]:
    """Categories with no rule and how many places have each, commonest first. No category is ""."""
    counts: Counter[str] = Counter()
    if places.category is not None:
        for entry in places.category.filter(places.kind == UNMAPPED).value_counts().to_pylist():
            counts[(entry["values"] or "").strip()] += entry["counts"]
    return counts.most_common()


def _osm_files(source: Any) -> list[Path]:
    if not isinstance(source, str | os.PathLike):
        return []
    path = Path(source).expanduser()
    files = sorted(path.glob("[!._]*")) if path.is_dir() else [path]
    return [file for file in files if file.name.lower().endswith(_OSM_ENDINGS)]


def _kinds_and_weights(
    table: InputTable, category: pa.DictionaryArray, mapping: Mapping
) -> tuple[Int8s, Floats | None]:
    rules = [mapping.rule_for(word or "") for word in category.dictionary.to_pylist()]
    if mapping.has_users_rules and not any(rule.is_users for rule in rules):
        examples = ", ".join(map(repr, category.dictionary[:_CATEGORIES_SHOWN].to_pylist()))
        raise InputError(
            f"{mapping.users_source}: no rule matches a category of {table.source}, such as {examples}"
        )
    codes = category.indices.fill_null(len(rules)) if category.null_count else category.indices
    kinds, pulls, _ = zip(*rules, Rule(UNMAPPED), strict=True)
    kind = to_numpy(from_numpy(np.array(kinds, np.int8)).take(codes))
    pull = None if set(pulls) == {1} else to_numpy(from_numpy(np.array(pulls, np.float64)).take(codes))

    column = table.find("weight")
    if column is None:
        return kind, pull
    weight = numbers(table, column)
    if not weight.min() >= 0:
        for row in np.flatnonzero(weight < 0)[:1]:
            raise table.cell_error(row, column, "but a weight cannot be negative")
        weight = np.nan_to_num(weight, nan=1.0)
    return kind, weight if pull is None else weight * pull


def _drop_misplaced(sieve: _Sieve, source: str, lon: Floats, lat: Floats, area: Area | None) -> None:
    sieve.drop("no coordinates", np.isnan(lon) | failed_geocodes(lon, lat))
    if area is None:
        return
    inside = area.holds(lon, lat)
    if not inside.any() and not np.isnan(lon).all():
        span = ",".join(f"{side(degrees):.4f}" for side in (np.nanmin, np.nanmax) for degrees in (lon, lat))
        hint = "longitude and latitude look swapped" if area.holds(lat, lon).any() else f"they span {span}"
        raise InputError(f"{source}: none of its places is inside {area.name}; {hint}")
    sieve.drop(f"outside {area.name}", ~inside)


def _unique_ids(table: InputTable, sieve: _Sieve, lon: Floats, lat: Floats, kind: Int8s) -> pa.Array:
    """The user's ids, or positions. A place listed twice is kept once; two places may not share an id."""
    column = table.find(*sources.ID_HEADERS)
    if column is None or table.data[column].null_count == len(table):
        return from_numpy(np.arange(len(table)))
    poi_id = ids(table, column)
    in_use = sieve.apply(poi_id)
    if not len(in_use):
        return poi_id
    fix = "give each place its own, or remove the column to have places numbered"
    if in_use.null_count:
        row = sieve.apply(np.arange(len(table)))[np.asarray(in_use.is_null()).argmax()]
        raise table.cell_error(row, column, f"unlike in other rows; {fix}")
    again, first = repeated_ids(in_use)
    if len(again):
        rows = sieve.apply(np.arange(len(table)))
        again, first = rows[again], rows[first]
        for at in np.flatnonzero((lon[again] != lon[first]) | (lat[again] != lat[first]))[:1]:
            raise table.cell_error(
                again[at], column, f"as is another place ({table.place_of(first[at])}); {fix}"
            )
        # One place under two categories serves both.
        listing = np.concatenate([first * 256 + kind[first], first * 256 + kind[again]])
        is_twin = np.zeros(len(table), bool)
        is_twin[again] = True
        new = np.unique(listing, return_index=True)[1] - len(first)
        is_twin[again[new[new >= 0]]] = False
        sieve.drop("listed twice", is_twin)
    return poi_id
