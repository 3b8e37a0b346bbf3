"""A small city whose homes can be told apart, and short ways to people it."""

import json
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pyarrow as pa

from copb.people.population import load_population
from copb.places.city import City

NO_PULL = SimpleNamespace(home_pull=lambda lon, lat: None)
WEST, SOUTH = 13.3, 52.5


def city_of(categories, lon=None, lat=None, **columns):
    """Places in a row from west to east, 0.001 degrees apart, unless told where."""
    count = len(categories)
    lon = WEST + 0.001 * np.arange(count) if lon is None else lon
    lat = np.full(count, SOUTH) if lat is None else lat
    return City.load(
        pa.table({"poi_id": np.arange(count), "category": categories, "lon": lon, "lat": lat} | columns)
    )


def town():
    return city_of(["home", "shop"] * 100)


def load(source=None, people=None, *, city=None, zones=None, calibration=NO_PULL, seed=0):
    source = pa.table(source) if isinstance(source, dict) else source
    city = town() if city is None else city
    return load_population(source, people=people, zones=zones, city=city, calibration=calibration, seed=seed)


def everyone(population):
    """All residents and their places, as a data frame."""
    residents = population.residents(range(population.size))
    places = ("home_place", "home_lon", "home_lat", "work_lon", "work_lat")
    return residents.table.to_pandas().assign(**{name: getattr(residents, name) for name in places})


def write(folder, text, name="people.csv"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def strips(folder, edges, **properties):
    """A GeoJSON file of zones between successive longitudes, with one list for each property."""
    features = [
        {
            "type": "Feature",
            "properties": {name: values[i] for name, values in properties.items()},
            "geometry": {
                "type": "Polygon",
                "coordinates": [[[west, 52.4], [east, 52.4], [east, 52.6], [west, 52.6], [west, 52.4]]],
            },
        }
        for i, (west, east) in enumerate(pairwise(edges))
    ]
    return write(folder, json.dumps({"type": "FeatureCollection", "features": features}), "zones.geojson")
