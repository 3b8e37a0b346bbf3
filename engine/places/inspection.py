"""`inspect`: what copb makes of a city's file, and what in it looks wrong."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from copb.intentions import SLEEP, Intentions, load_intentions
from copb.kernels.arrays import Floats
from copb.places.nearness import gaps_km
from copb.places.places import Places
from copb.places.reading import read_any_places, unmapped_categories

_LISTED = 10
_PILE_SIZE = 5
_SAME_SPOT_DEGREES = 0.001
_OUTLIER_KM = 50.0
_OUTLIER_SPREADS = 4


class Finding(NamedTuple):
    """One duplicated place, pile or outlier."""

    label: str
    lon: float
    lat: float
    size: float
    """A number of places, or for an outlier its distance from the centre in km."""


@dataclass(frozen=True)
class Inspection:
    """Lists hold the worst first. `str()` gives the text that `copb inspect` prints."""

    source: str
    place_count: int
    bbox: tuple[float, float, float, float]
    places_by_kind: dict[str, int]
    skipped: dict[str, int]
    unmapped: dict[str, int]
    """Places by category, where "" is no category at all."""
    duplicates: list[Finding]
    """Places of one name and kind, in one square of about 100 m."""
    piles: list[Finding]
    outliers: list[Finding]

    def __str__(self) -> str:
        box = ",".join(f"{side:.4f}" for side in self.bbox)
        lines = [f"{self.source}: {self.place_count:,} places within {box}", "", "Places per intention"]
        lines += _counts(self.places_by_kind)
        if not self.places_by_kind["home"]:
            lines.append("  With no homes in the file, residents are housed near its other places.")
        lines += ["", f"Skipped: {sum(self.skipped.values()):,}", *_counts(self.skipped)]

        commonest = {repr(word) if word else "(none)": n for word, n in list(self.unmapped.items())[:_LISTED]}
        lines += ["", f"Unmapped, and so never visited: {sum(self.unmapped.values()):,}", *_counts(commonest)]
        example = next((word for word in self.unmapped if word and word.isprintable()), "bakery")
        lines += [
            "  To extend or override the mapping, give --mapping a CSV file like this one.",
            '  An intention of "ignore" leaves a category out.',
            "    category,intention",
            '    "{}",leisure'.format(example.replace('"', '""')),
        ]
        for title, findings, unit in (
            ("Duplicates (same name and intention, within about 100 m)", self.duplicates, "times"),
            (f"Piles ({_PILE_SIZE} or more places on one coordinate)", self.piles, "places"),
            ("Outliers (far from the rest; --bbox or --boundary cuts them off)", self.outliers, "km"),
        ):
            lines += ["", f"{title}: {len(findings):,}"]
            lines += [
                f"  {each.size:>9,.0f} {unit} at {each.lon:.5f},{each.lat:.5f}: {each.label!r}"
                for each in findings[:_LISTED]
            ]
        return "\n".join(lines)


def inspect(
    source: Any, *, mapping: Any = None, intentions: Any = None, bbox: Any = None, boundary: Any = None
) -> Inspection:
    """Look over a city, given as to `City.load`. Unlike that, it accepts one in which nothing is mapped."""
    known = load_intentions(intentions)
    places = read_any_places(source, known, mapping, bbox, boundary)
    lon, lat = places.lon, places.lat
    return Inspection(
        source=places.source,
        place_count=len(lon),
        bbox=(float(lon.min()), float(lat.min()), float(lon.max()), float(lat.max())),
        places_by_kind=_places_by_kind(places, known),
        skipped=places.skipped,
        unmapped=dict(unmapped_categories(places)),
        duplicates=_duplicates(places),
        piles=_groups(places, {"lon": lon, "lat": lat}, _PILE_SIZE),
        outliers=_outliers(places),
    )


def _counts(counts: dict[str, int]) -> list[str]:
    return [f"  {count:>9,} {label}" for label, count in counts.items()]


def _places_by_kind(places: Places, intentions: Intentions) -> dict[str, int]:
    counts = np.bincount(places.kind[places.kind >= 0], minlength=len(intentions.place_kinds))
    return {kind: int(counts[code]) for code, kind in enumerate(intentions.place_kinds) if code != SLEEP}


def _findings(places: Places, rows: Any, sizes: Floats) -> list[Finding]:
    order = np.lexsort((rows, -sizes))
    rows, sizes = rows[order], sizes[order]
    labels = places.poi_id.take(rows).cast(pa.string())
    if places.name is not None:
        labels = pc.coalesce(places.name.take(rows), labels)
    columns = (labels.to_pylist(), places.lon[rows].tolist(), places.lat[rows].tolist(), sizes.tolist())
    return list(map(Finding, *columns))


def _groups(places: Places, keys: dict[str, Any], least: int) -> list[Finding]:
    table = pa.table(keys | {"row": np.arange(len(places.lon))}).drop_null()
    groups = table.group_by(list(keys)).aggregate([("row", "min"), ("row", "count")])
    sizes = np.asarray(groups["row_count"])
    return _findings(places, np.asarray(groups["row_min"])[sizes >= least], sizes[sizes >= least])


def _duplicates(places: Places) -> list[Finding]:
    """Places without names count as the same only on the very same coordinate."""
    if places.name is None:
        return _groups(places, {"kind": places.kind, "lon": places.lon, "lat": places.lat}, 2)
    squares = {"lon": places.lon // _SAME_SPOT_DEGREES, "lat": places.lat // _SAME_SPOT_DEGREES}
    return _groups(places, {"kind": places.kind, "name": pc.utf8_lower(places.name), **squares}, 2)


def _outliers(places: Places) -> list[Finding]:
    # A median that is one of the values stays in the city even across the 180th meridian.
    centre_lon, centre_lat = (np.quantile(axis, [0.5], method="nearest") for axis in (places.lon, places.lat))
    distance_km = gaps_km(centre_lon, centre_lat, places.lon, places.lat)
    usual_km = np.quantile(distance_km, 0.9, method="lower")
    rows = np.flatnonzero(distance_km > max(_OUTLIER_KM, _OUTLIER_SPREADS * usual_km))
    return _findings(places, rows, distance_km[rows])
