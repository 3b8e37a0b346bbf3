"""MATSim's population file, version 6."""

from xml.sax.saxutils import escape

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from copb.export.clock import first_midnight_s
from copb.export.job import Job, converted
from copb.export.projection import Projection
from copb.export.stays import opens_person, seconds, visits
from copb.export.text import as_bytes, as_text, join, join_present, only, open_output, spread, xml_text
from copb.kernels.arrays import Floats, Int64s
from copb.tables.columns import from_numpy, to_numpy

_HEAD = """<?xml version="1.0" encoding="utf-8"?>
<!DOCTYPE population SYSTEM "http://www.matsim.org/files/dtd/population_v6.dtd">
<population>
<attributes>
\t<attribute name="coordinateReferenceSystem" class="java.lang.String">{crs}</attribute>
</attributes>
"""
_NOT_ATTRIBUTES = {"person_id", "home_poi_id", "home_lon", "home_lat", "work_poi_id", "work_lon", "work_lat"}


def write_matsim(job: Job) -> int:
    projection = Projection(job.run, job.crs)
    opening_s = first_midnight_s(job.run.dates)
    hours = pa.array([f"{hour:02}" for hour in range(24 * len(job.run.dates) + 1)])
    rest = pa.array([f":{second // 60:02}:{second % 60:02}" for second in range(3600)])

    def clock(times_s: Int64s) -> tuple[pa.Array, pa.Array]:
        hour, second = np.divmod(times_s, 3600)
        return hours.take(from_numpy(hour)), rest.take(from_numpy(second))

    def persons(part: tuple[pa.Table, pa.Table]) -> tuple[int, pa.Buffer]:
        people, places = part[0], visits(part[1])
        is_first = opens_person(places)
        is_last = np.roll(is_first, -1)
        start_s, end_s = (seconds(places[name]) - opening_s for name in ("start", "end"))
        departure_s = np.where(is_first, 0, np.roll(end_s, 1))
        x, y = projection.to_metres(to_numpy(places["lon"]), to_numpy(places["lat"]))
        # Only a person's first visit has no mode, and a null piece leaves out the whole leg.
        leg = join(
            *('\t\t<leg mode="', as_text(places["mode"]), '" dep_time="', *clock(departure_s)),
            *('" trav_time="', *clock(start_s - departure_s), '"/>\n'),
        )
        text = join_present(
            spread(_openings(people), is_first),
            leg,
            *(
                '\t\t<activity type="',
                xml_text(places["intention"]),
                '" x="',
                _metres(x),
                '" y="',
                _metres(y),
                '"',
            ),
            only(~is_first, join(' start_time="', *clock(start_s), '"')),
            only(~is_last, join(' end_time="', *clock(end_s), '"')),
            _activity_closings(places),
            only(is_last, "\t</plan>\n</person>\n"),
        )
        return people.num_rows, as_bytes(text)

    count = 0
    with open_output(job.path) as file:
        file.write(_HEAD.format(crs=escape(projection.name)).encode())
        for people, text in converted(
            persons, zip(job.run.parts("people"), job.run.parts("stays"), strict=True)
        ):
            file.write(text)
            count += people
        file.write(b"</population>\n")
    return count


def _metres(values: Floats) -> pa.Array:
    return as_text(from_numpy(values.round().astype(np.int64)))


def _openings(people: pa.Table) -> pa.Array:
    """Each person's text up to the first activity."""
    names = [name for name in people.column_names if name not in _NOT_ATTRIBUTES]
    names = [name for name in names if not pa.types.is_nested(people[name].type)]
    attributes = [join("\t\t", _attribute(name, people[name]), "\n") for name in names]
    block = ["\t<attributes>\n", *attributes, "\t</attributes>\n"] if names else []
    return join_present(
        '<person id="', xml_text(people["person_id"]), '">\n', *block, '\t<plan selected="yes">\n'
    )


def _activity_closings(places: pa.Table) -> pa.Array | str:
    if "place_name" not in places.column_names:
        return "/>\n"
    named = join(
        "><attributes>", _attribute("place_name", places["place_name"]), "</attributes></activity>\n"
    )
    return pc.fill_null(named, "/>\n")


def _attribute(name: str, values: pa.ChunkedArray) -> pa.Array:
    """An attribute element for each value, or null. An id is a string, even if it is all digits."""
    java_class = "String"
    if pa.types.is_integer(values.type) and not name.endswith("_id"):
        java_class = "Long" if (pc.max(pc.abs(values)).as_py() or 0) >= 2**31 else "Integer"
    elif pa.types.is_floating(values.type):
        java_class, values = "Double", pc.if_else(pc.is_finite(values), values, None)
    elif pa.types.is_boolean(values.type):
        java_class = "Boolean"
    if name == "age" and java_class == "String":
        name = "age_group"  # MATSim casts `age` to a number
    opening = f'<attribute name="{xml_text(pa.array([name]))[0].as_py()}" class="java.lang.{java_class}">'
    return join(opening, xml_text(values), "</attribute>")
