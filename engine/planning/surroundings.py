"""The places near a resident, for the workflows in which the model picks one."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from copb.kernels.arrays import Floats
from copb.kernels.geometry import EARTH_RADIUS_KM
from copb.places.city import City
from copb.planning.replies import one_line

Point = tuple[float, float]
"""Longitude and latitude."""
_NAME_CHARS = 60


class Candidate(NamedTuple):
    row: int
    intention: int
    point: Point
    label: str


def numbered(labels: Sequence[str]) -> str:
    return "\n".join(f"{number}. {label}" for number, label in enumerate(labels, start=1))


class Surroundings:
    def __init__(self, city: City) -> None:
        self._city = city
        self._trees: dict[int, tuple[Any, Any]] = {}

    def nearest(self, intention: int, origin: Point, count: int, leaving: int = -1) -> list[Candidate]:
        """Up to `count` places for an intention, nearest first, without the place in row `leaving`."""
        rows, tree = self._tree(intention)
        if not len(rows):
            return []
        ranks = range(1, min(count + 1, len(rows)) + 1)
        chords_km, found = tree.query(_in_space(np.array(origin[0]), np.array(origin[1])), list(ranks))
        places = self._city.places
        return [
            Candidate(row, intention, (places.lon[row], places.lat[row]), f"{self._name(row)}, {km:.1f} km")
            for row, km in zip(rows[found].tolist(), chords_km, strict=True)
            if row != leaving
        ][:count]

    def _tree(self, intention: int) -> tuple[Any, Any]:
        if intention not in self._trees:
            from scipy.spatial import KDTree

            rows = self._city.rows_of(self._city.intentions.names[intention])
            places = self._city.places
            self._trees[intention] = rows, KDTree(_in_space(places.lon[rows], places.lat[rows]))
        return self._trees[intention]

    def _name(self, row: int) -> str:
        columns = (self._city.places.name, self._city.places.category)
        words = [column[row].as_py() for column in columns if column is not None]
        return one_line(", ".join(str(word) for word in words if word), _NAME_CHARS) or "unnamed"


def _in_space(lon: Floats, lat: Floats) -> Floats:
    east, north = np.radians(lon), np.radians(lat)
    axes = (np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north))
    return np.stack([EARTH_RADIUS_KM * axis for axis in axes], axis=-1)
