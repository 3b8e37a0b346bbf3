"""Runs to export: one small enough to check by hand, and a generated one in several parts."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.feather

import copb
from copb.runs.folder import FORMAT, FORMAT_VERSION, MANIFEST, TABLES, Run, part_path

MARKUP = 'Tom & "Jerry\'s" <b>Café</b> 北京'
FORMULA = '=HYPERLINK("http://example.org")'
ODD_ID = 'a <b> & "c"'
HOME, OFFICE, BAR = (None, None, 13.40, 52.50), ("p1", MARKUP, 13.42, 52.51), ("p2", FORMULA, 13.41, 52.505)
# Berlin's clocks go from 02:00 to 03:00 on the second day.
DIARIES = [
    ("007", "29 00:00", "29 08:00", "sleep", HOME, None),
    ("007", "29 08:00", "29 09:00", "home", HOME, None),
    ("007", "29 09:20", "29 20:00", "work", OFFICE, "car"),
    ("007", "29 20:10", "30 00:00", "leisure", BAR, "walk"),
    ("007", "30 00:00", "30 02:10", "leisure", BAR, None),
    ("007", "30 02:40", "31 00:00", "sleep", HOME, "bike"),
    ("idle", "29 00:00", "30 00:00", "home", HOME, None),
    ("idle", "30 00:00", "31 00:00", "sleep", HOME, None),
    (ODD_ID, "29 00:00", "29 07:00", "sleep", HOME, None),
    (ODD_ID, "29 07:30", "29 16:00", "work", OFFICE, "pt"),
    (ODD_ID, "29 16:30", "30 00:00", "sleep", HOME, "pt"),
    (ODD_ID, "30 00:00", "31 00:00", "sleep", HOME, None),
]


def by_hand(folder, diaries=DIARIES):
    """Two days in Berlin, one person a part."""
    ids, starts, ends, intentions, places, modes = zip(*diaries, strict=True)
    poi_ids, names, lon, lat = zip(*places, strict=True)
    stays = {
        "person_id": ids,
        "start": pa.array([f"2025-03-{time}" for time in starts]).cast(pa.timestamp("s")),
        "end": pa.array([f"2025-03-{time}" for time in ends]).cast(pa.timestamp("s")),
        "intention": pa.array(intentions).dictionary_encode(),
        "poi_id": pa.array(poi_ids, pa.string()),
        "lon": lon,
        "lat": lat,
        "mode": pa.array(modes, pa.string()).dictionary_encode(),
        "trip_km": pa.array([mode and 1.5 for mode in modes], pa.float32()),
        "place_name": pa.array(names, pa.string()),
    }
    profile = {"age": 34, "job & <title>": "R&D\x01", "car": True, "home_lon": HOME[2], "home_lat": HOME[3]}
    people = pa.Table.from_pylist([{"person_id": person} | profile for person in dict.fromkeys(ids)])
    settings = {"people": len(people), "start_date": "2025-03-29", "days": 2}
    manifest = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "timezone": "Europe/Berlin",
        "settings": settings,
    }
    return in_parts(folder, manifest, pa.table(stays), people, residents_per_part=1)


def generated(folder):
    """Sixty people in a 2 km square of Berlin, over the weekend when clocks go back."""
    random = np.random.default_rng(0)
    categories = [
        "home",
        "work",
        "school",
        "eat",
        "shop",
        "sports",
        "excursion",
        "leisure",
        "medical",
        "errands",
    ] * 20
    city = {"poi_id": range(200), "category": categories, "name": [MARKUP, FORMULA, None, "Kiosk"] * 50}
    city |= {"lon": random.uniform(13.39, 13.42, 200), "lat": random.uniform(52.495, 52.515, 200)}
    run = copb.generate(
        city=pd.DataFrame(city), people=60, days=3, start_date="2025-10-25", out=folder / "whole"
    )
    return in_parts(
        folder / "parts", run.manifest, run.table("stays"), run.table("people"), residents_per_part=7
    )


def in_parts(folder, manifest, stays, people, residents_per_part):
    for first in range(0, len(people), residents_per_part):
        some = people[first : first + residents_per_part]
        theirs = stays.filter(pc.is_in(stays["person_id"], some["person_id"].combine_chunks()))
        for name in TABLES:
            path = part_path(folder, name, range(first, first + len(some)))
            path.parent.mkdir(parents=True, exist_ok=True)
            pyarrow.feather.write_feather(some if name == "people" else theirs, path, "uncompressed")
    (folder / MANIFEST).write_text(json.dumps(manifest))
    return Run.open(folder)
