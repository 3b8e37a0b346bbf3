"""SUMO's route file: one person a resident who goes out, in order of departure."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from copb.export.clock import first_midnight_s
from copb.export.job import Job, converted
from copb.export.sorting import in_order
from copb.export.stays import opens_person, seconds, visits
from copb.export.text import (
    as_bytes,
    as_text,
    grouped,
    join,
    join_present,
    only,
    open_output,
    replaced,
    spread,
    xml_text,
)
from copb.tables.columns import from_numpy

_MODES = {"walk": "", "bike": ' modes="bicycle"', "car": ' modes="car"', "pt": ' modes="public"'}
# SUMO refuses these characters in an id, so they are percent-encoded as in a URL.
_ID_ESCAPES = {character: f"%{ord(character):02X}" for character in "% \t\n\r|\\'\";,<>&"}


def write_sumo(job: Job) -> int:
    opening_s = first_midnight_s(job.run.dates)
    parts = converted(lambda stays: _persons(stays, opening_s), job.run.parts("stays"))
    count = 0
    with open_output(job.path) as file:
        file.write(b'<?xml version="1.0" encoding="utf-8"?>\n<routes>\n')
        # sumo drops a person who departs before the one above.
        for persons in in_order(parts, "depart_s", job.path.parent):
            for text in persons["text"].chunks:
                file.write(as_bytes(text))
            count += persons.num_rows
        file.write(b"</routes>\n")
    return count


def _persons(stays: pa.Table, opening_s: int) -> pa.Table:
    """Each person's first departure and whole element. A row of the work is a trip and the stop after it."""
    places = visits(stays.select(["person_id", "start", "end", "intention", "lon", "lat", "mode"]))
    is_home_at_opening = opens_person(places)
    arrivals = np.flatnonzero(~is_home_at_opening)
    is_first = is_home_at_opening[arrivals - 1]
    is_last = np.roll(is_first, -1)
    stops, starts = places.take(from_numpy(arrivals)), places.take(from_numpy(arrivals[is_first] - 1))
    depart_s = from_numpy(seconds(starts["end"]) - opening_s)
    opening = join(
        *('<person id="', xml_text(replaced(as_text(starts["person_id"]), _ID_ESCAPES))),
        *('" depart="', as_text(depart_s), '">\n'),
    )
    origin = join(' fromLonLat="', _degrees(starts["lon"]), ",", _degrees(starts["lat"]), '"')
    lon, lat = _degrees(stops["lon"]), _degrees(stops["lat"])
    modes = pa.array(_MODES.values()).take(pc.index_in(as_text(stops["mode"]), pa.array(list(_MODES))))
    until_s = as_text(from_numpy(seconds(stops["end"]) - opening_s))
    stop = join(
        '\t<stop lon="',
        lon,
        '" lat="',
        lat,
        '" until="',
        until_s,
        '" actType="',
        xml_text(stops["intention"]),
        '"/>\n',
    )
    text = join_present(
        spread(opening, is_first),
        *("\t<personTrip", spread(origin, is_first), ' toLonLat="', lon, ",", lat, '"', modes, "/>\n"),
        only(~is_last, stop),
        only(is_last, "</person>\n"),
    )
    return pa.table({"depart_s": depart_s, "text": grouped(text, is_first)})


def _degrees(values: pa.ChunkedArray) -> pa.Array:
    return as_text(pc.round(values, 6))
