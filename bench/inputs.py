"""Writes the synthetic files that the timed features read: python -m bench.inputs FOLDER PLACES PEOPLE SEED

A process of its own, because a child's peak memory counts what its parent held when it started.
"""

import json
import sys
from pathlib import Path

import numpy as np
import osmium
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet as pq

import copb
from copb.places.demo import demo_table

SAMPLE_DAYS = 1400
TEXT_SHARE = 0.25
"""GeoJSON and OpenStreetMap files get this share of the places."""
OSM_TAGS = {
    "home": {"building": "apartments"},
    "work": {"office": "company"},
    "school": {"amenity": "school"},
    "eat": {"amenity": "restaurant"},
    "shop": {"shop": "supermarket"},
    "sports": {"leisure": "fitness_centre"},
    "excursion": {"tourism": "attraction"},
    "leisure": {"amenity": "cinema"},
    "medical": {"amenity": "clinic"},
    "errands": {"amenity": "bank"},
}


def write_cities(folder: Path, places: pa.Table) -> None:
    pq.write_table(places, folder / "city.parquet")
    pyarrow.csv.write_csv(places, folder / "city.csv")
    pyarrow.feather.write_feather(places, folder / "city.arrow")
    rows = places.slice(0, int(TEXT_SHARE * len(places))).to_pylist()
    features = [
        {
            "type": "Feature",
            "properties": {"poi_id": row["poi_id"], "category": row["category"]},
            "geometry": {"type": "Point", "coordinates": [row["lon"], row["lat"]]},
        }
        for row in rows
    ]
    (folder / "city.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    with osmium.SimpleWriter(folder / "city.osm.pbf") as writer:
        for row in rows:
            where, tags = (row["lon"], row["lat"]), OSM_TAGS[row["category"]]
            writer.add_node(osmium.osm.mutable.Node(id=row["poi_id"] + 1, location=where, tags=tags))


def write_population(path: Path, people: int, seed: int) -> None:
    random = np.random.default_rng(seed)
    columns = {
        "person_id": np.arange(people),
        "household_id": np.arange(people) * 2 // 5,
        "age": random.integers(5, 90, people),
        "employment": random.choice(["employed", "student", "retired", "not employed"], people),
        "income": random.lognormal(10, 1, people).round(),
    }
    pyarrow.csv.write_csv(pa.table(columns), path)


def main(folder: Path, places: int, people: int, seed: int) -> None:
    write_cities(folder, demo_table(places, seed))
    write_population(folder / "people.csv", people, seed)
    city = folder / "city.parquet"
    copb.generate(city=city, people=people, seed=seed, out=folder / "run")
    sample = copb.generate(city=city, people=SAMPLE_DAYS, seed=seed + 1, out=folder / "sample")
    copb.export_run(sample, format="csv", out=folder / "sample.csv")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
