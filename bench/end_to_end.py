"""Stays per CPU-second beside fastmob's DITRAS, on the same synthetic places. Needs the consumers extra.

copb is timed as a whole command: start-up, reading the city, residents, plans, places and writing. DITRAS is
timed on its `generate` call alone, with its diary already fitted, and writes nothing. Its cost has a fixed
part, so it is given two numbers of agents and credited with the better rate.
"""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
from fastmob import Locations
from fastmob.models import Ditras

import copb
from bench.peer_generators import fitted_diary
from bench.timing import COPB, argument_parser, print_table, time_call, time_command
from copb.places.demo import demo_table

DAYS = 7


def ditras_rate(places: pd.DataFrame, sample: pd.DataFrame, agents: int) -> float:
    midnight = sample.start.min()
    model = Ditras(fitted_diary(sample, midnight))
    locations = Locations.from_tessellation(places.assign(relevance=1.0), tile_id_col="poi_id")
    end, made = midnight + pd.Timedelta(days=DAYS), []
    timing = time_call(
        lambda: made.append(model.generate(midnight, end, locations, n_agents=agents, random_state=0))
    )
    return len(getattr(made[0], "df", made[0])) / timing.cpu_s


def copb_rate(city: Path, people: int) -> float:
    with tempfile.TemporaryDirectory() as run:
        timing = time_command(
            [COPB, "generate", "--city", city, "--people", people, "--days", DAYS, "--out", run]
        )
        return json.loads(Path(run, "run.json").read_bytes())["counts"]["stays"] / timing.cpu_s


def rows(place_counts: list[int], agents: list[int], people: int) -> Iterator[list[object]]:
    for place_count in place_counts:
        with tempfile.TemporaryDirectory() as folder:
            places, city = demo_table(place_count, seed=5), Path(folder, "city.parquet")
            pq.write_table(places, city)
            sample = copb.stream(city=city, people=500).read_pandas()
            theirs = max(ditras_rate(places.to_pandas(), sample, count) for count in agents)
            ours = copb_rate(city, people)
        yield [place_count, theirs, ours, ours / theirs]


def main() -> None:
    quick = argument_parser(__doc__).parse_args().quick
    sizes = ([1000], [20], 1000) if quick else ([10_000, 100_000], [200, 2000], 1_000_000)
    print_table(["Places", "DITRAS", "copb", "Ratio"], rows(*sizes))


if __name__ == "__main__":
    main()
