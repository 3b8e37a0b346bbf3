"""Grounded arrays as Arrow columns."""

import numpy as np
import pyarrow as pa

from copb.calibration.movement import MODES
from copb.kernels.arrays import Int32s
from copb.kernels.grounding_places import Anchors
from copb.kernels.grounding_steps import AT_HOME, AT_WORK, NO_TRIP
from copb.kernels.grounding_times import Stays
from copb.people.residents import Residents
from copb.places.city import City
from copb.tables.columns import from_numpy, from_texts


def stays_batch(city: City, residents: Residents, work_place: Int32s, stays: Stays) -> pa.RecordBatch:
    place = np.where(stays.site == AT_HOME, residents.home_place.take(stays.resident), stays.site)
    at_work = np.flatnonzero(stays.site == AT_WORK)
    place[at_work] = work_place[stays.resident[at_work]]
    rows = from_numpy(place, place >= 0)
    travelled = stays.mode != NO_TRIP
    columns = {
        "person_id": residents.table["person_id"].combine_chunks().take(from_numpy(stays.resident)),
        "start": from_numpy(stays.start, arrow_type=pa.timestamp("s")),
        "end": from_numpy(stays.end, arrow_type=pa.timestamp("s")),
        "intention": _words(from_numpy(stays.intention), city.intentions.names),
        "poi_id": city.places.poi_id.take(rows),
        "lon": from_numpy(stays.lon),
        "lat": from_numpy(stays.lat),
        # Some readers look up an index before they check that it is null.
        "mode": _words(from_numpy(np.maximum(stays.mode, 0), travelled), MODES),
        "trip_km": from_numpy(stays.trip_km, travelled),
    }
    if city.places.name is not None:
        columns["place_name"] = city.places.name.take(rows)
    return pa.RecordBatch.from_pydict(columns)


def people_batch(city: City, residents: Residents, work_place: Int32s, anchors: Anchors) -> pa.RecordBatch:
    table = residents.table
    columns = {name: table[name].combine_chunks() for name in table.column_names}
    for name, site, place in (("home", AT_HOME, residents.home_place), ("work", AT_WORK, work_place)):
        known = ~np.isnan(anchors.lon[:, site])
        columns[f"{name}_poi_id"] = city.places.poi_id.take(from_numpy(place, place >= 0))
        columns[f"{name}_lon"] = from_numpy(anchors.lon[:, site], known)
        columns[f"{name}_lat"] = from_numpy(anchors.lat[:, site], known)
    return pa.RecordBatch.from_pydict(columns)


def _words(codes: pa.Array, words: tuple[str, ...]) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(codes, from_texts(words), safe=False)
