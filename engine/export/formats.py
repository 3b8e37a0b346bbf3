"""The export formats. This module imports nothing heavy, so that `--help` is quick."""

from typing import NamedTuple


class Format(NamedTuple):
    writer: str
    """`module:function`. The function takes a `Job` and returns how many of `unit` it wrote."""
    unit: str
    options: tuple[str, ...] = ()


FORMATS = {
    "parquet": Format("copb.export.tables:write_parquet", "stays"),
    "geoparquet": Format("copb.export.tables:write_geoparquet", "stays"),
    "csv": Format("copb.export.tables:write_csv", "stays"),
    "trips": Format("copb.export.tables:write_trips", "trips"),
    "od": Format("copb.export.flows:write_flows", "flows", ("zones", "cell_m", "crs")),
    "matsim": Format("copb.export.matsim:write_matsim", "plans", ("crs",)),
    "sumo": Format("copb.export.sumo:write_sumo", "people who travel"),
    "skmob": Format("copb.export.tables:write_skmob", "stops"),
    "trackintel": Format("copb.export.tables:write_trackintel", "staypoints"),
}
