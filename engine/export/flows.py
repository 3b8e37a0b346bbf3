"""Origin-destination flows by hour of departure, between zones or the cells of a grid."""

from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from copb.errors import InputError
from copb.export.clock import first_midnight_s
from copb.export.job import Job, converted
from copb.export.projection import Projection, some_homes
from copb.export.sorting import in_order
from copb.export.stays import opens_person, seconds, visits
from copb.export.tables import save_table
from copb.export.text import as_text, join
from copb.kernels.arrays import Floats, Int64s
from copb.places.nearness import require_near_points
from copb.planning.plans import DAY_S
from copb.runs.folder import Run
from copb.tables.columns import from_numpy, to_numpy

DEFAULT_CELL_M = 1000
SMALLEST_CELL_M = 50
_AXIS_BITS = 21  # 50 m cells reach 52,000 km either side of the projection's origin
_AREA_BITS = 2 * _AXIS_BITS
_HOUR_S = 3600
_HELD_BYTES = 8 * 2**20  # flows take ten times this while they are summed and written


class _Grid:
    """Square cells, each named by its column and row: its south-west corner divided by its width."""

    def __init__(self, projection: Projection, cell_m: int) -> None:
        if cell_m < SMALLEST_CELL_M:
            raise InputError(f"--cell-m is {cell_m}; it is in metres, and must be at least {SMALLEST_CELL_M}")
        self._projection, self._cell_m = projection, cell_m

    def locate(self, lon: Floats, lat: Floats) -> Int64s:
        x, y = self._projection.to_metres(lon, lat)
        column, row = (
            np.floor(metres / self._cell_m).astype(np.int64) + 2 ** (_AXIS_BITS - 1) for metres in (x, y)
        )
        cell: Int64s = column << _AXIS_BITS | row
        return cell

    def describe(self, end: str, areas: Int64s) -> dict[str, pa.Array]:
        cells = from_numpy(areas).dictionary_encode()
        column, row = (
            index - 2 ** (_AXIS_BITS - 1) for index in np.divmod(to_numpy(cells.dictionary), 2**_AXIS_BITS)
        )
        lon, lat = self._projection.to_degrees((column + 0.5) * self._cell_m, (row + 0.5) * self._cell_m)
        described = {
            end: join("E", as_text(from_numpy(column)), "N", as_text(from_numpy(row))),
            f"{end}_lon": from_numpy(lon.round(6)),
            f"{end}_lat": from_numpy(lat.round(6)),
        }
        return {name: values.take(cells.indices) for name, values in described.items()}


class _Zones:
    """The user's polygons, and one more zone for everywhere else."""

    def __init__(self, path: str | Path, run: Run) -> None:
        from copb.tables.zones import read_zones

        self._zones = read_zones(path)
        lon, lat = some_homes(run)
        if (self._zones.locate(lon, lat) < 0).all():
            zone_lon, zone_lat = np.array([zone.centroid.coords[0] for zone in self._zones.polygons]).T
            require_near_points(lon, lat, str(run.folder), zone_lon, zone_lat, f"{path}: the zones")
        self._names = pa.concat_arrays([pa.array(["outside"]), as_text(self._zones.ids)])

    def locate(self, lon: Floats, lat: Floats) -> Int64s:
        return self._zones.locate(lon, lat).astype(np.int64) + 1

    def describe(self, end: str, areas: Int64s) -> dict[str, pa.Array]:
        return {end: self._names.take(from_numpy(areas))}


def write_flows(job: Job) -> int:
    if job.zones is not None and (job.cell_m is not None or job.crs is not None):
        raise InputError("--cell-m and --crs shape a grid, which --zones replaces; give one or the other")
    areas: _Grid | _Zones
    if job.zones is None:
        areas = _Grid(Projection(job.run, job.crs), DEFAULT_CELL_M if job.cell_m is None else job.cell_m)
    else:
        areas = _Zones(job.zones, job.run)
    opening_s = first_midnight_s(job.run.dates)

    def counted(stays: pa.Table) -> pa.Table:
        places = visits(stays.select(["person_id", "start", "end", "intention", "lon", "lat", "mode"]))
        area = areas.locate(to_numpy(places["lon"]), to_numpy(places["lat"]))
        arrivals = np.flatnonzero(~opens_person(places))
        hour = (seconds(places["end"])[arrivals - 1] - opening_s) // _HOUR_S
        return _summed(_flows(hour << _AREA_BITS | area[arrivals - 1], area[arrivals]))

    def described(flows: pa.Table) -> pa.Table:
        flows = _summed(flows).sort_by([("hour_and_origin", "ascending"), ("destination", "ascending")])
        hours, origins = np.divmod(flows["hour_and_origin"].to_numpy(), 2**_AREA_BITS)
        days, hours = np.divmod(hours, DAY_S // _HOUR_S)
        ends = areas.describe("origin", origins) | areas.describe(
            "destination", flows["destination"].to_numpy()
        )
        return pa.table(
            {
                "origin": ends.pop("origin"),
                "destination": ends.pop("destination"),
                "date": from_numpy((days + opening_s // DAY_S).astype(np.int32), arrow_type=pa.date32()),
                "hour": hours,
                "flow": flows["flow"],
                **ends,
            }
        )

    ordered = in_order(
        converted(counted, job.run.parts("stays")), "hour_and_origin", job.path.parent, _HELD_BYTES
    )
    # The empty table gives a run with no trips its header.
    nothing = _flows(np.empty(0, np.int64), np.empty(0, np.int64))
    return save_table(map(described, chain([nothing], ordered)), job)


def _flows(hour_and_origin: Int64s, destination: Int64s) -> pa.Table:
    return pa.table(
        {"hour_and_origin": hour_and_origin, "destination": destination, "flow": np.ones_like(destination)}
    )


def _summed(flows: pa.Table) -> pa.Table:
    sums = flows.group_by(["hour_and_origin", "destination"], use_threads=False).aggregate([("flow", "sum")])
    return sums.rename_columns({"flow_sum": "flow"})
