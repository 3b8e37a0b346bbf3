"""The guide's commands, run as written on a small extract."""

import gzip
import re
import shlex
from itertools import cycle
from pathlib import Path
from xml.etree import ElementTree

import osmium
from pyproj import Transformer

from copb.cli.main import main

GUIDE = (Path(__file__).parents[2] / "docs" / "matsim-guide.md").read_text(encoding="utf-8")
PLACES = [
    *[("office", "company"), ("amenity", "school"), ("amenity", "restaurant"), ("shop", "supermarket")],
    *[("leisure", "fitness_centre"), ("leisure", "park"), ("amenity", "cinema"), ("amenity", "doctors")],
    ("amenity", "bank"),
]


def write_extract(path):
    """Blocks of flats in central Berlin with a place beside each, and one block in Potsdam."""
    corners = [(13.38 + 0.004 * (i % 9), 52.5 + 0.003 * (i // 9)) for i in range(63)] + [(13.06, 52.4)]
    with osmium.SimpleWriter(str(path)) as writer:
        for block, ((lon, lat), tag) in enumerate(zip(corners, cycle(PLACES))):
            for corner, (east, north) in enumerate([(0, 0), (3e-4, 0), (3e-4, 2e-4), (0, 2e-4)], 1):
                writer.add_node(
                    osmium.osm.mutable.Node(id=5 * block + corner, location=(lon + east, lat + north))
                )
            tags = [tag, ("name", f"Müller & Söhne {block}")]
            writer.add_node(
                osmium.osm.mutable.Node(id=5 * block + 5, location=(lon + 1e-3, lat + 1e-3), tags=tags)
            )
        for block in range(len(corners)):
            outline = [5 * block + corner for corner in (1, 2, 3, 4, 1)]
            writer.add_way(
                osmium.osm.mutable.Way(id=block + 1, nodes=outline, tags={"building": "apartments"})
            )


def test_the_guide_leads_from_an_extract_to_plans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_extract(tmp_path / "city.osm.pbf")
    commands = re.findall(r"^copb (.+)$", GUIDE, re.MULTILINE)
    assert [main(shlex.split(command)) for command in commands] == [0] * 4

    with gzip.open("plans.xml.gz") as file:
        root = ElementTree.parse(file).getroot()
    activities = root.findall("person/plan/activity")
    assert len(root.findall("person")) == 10_000
    listed = re.findall(r"`(\w+)`", GUIDE.partition("for each of")[2].partition("|")[0])
    assert {activity.get("type") for activity in activities} == set(listed)
    to_degrees = Transformer.from_crs(root.findtext("attributes/attribute"), 4326, always_xy=True).transform
    lon, lat = to_degrees(*([float(activity.get(axis)) for activity in activities] for axis in "xy"))
    assert 13.37 < min(lon) < max(lon) < 13.42
    assert 52.49 < min(lat) < max(lat) < 52.53
