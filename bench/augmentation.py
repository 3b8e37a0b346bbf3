"""The gain to next-place and next-intention prediction from adding generated days to 100 real ones.

The generator is calibrated on those 100 days alone. The predictor counts what followed each context, and
backs off to shorter contexts; it is scored on every move of the test days.
COPB_TEST_DATA names the folder of real data.
"""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import copb
from bench.data import real_data
from bench.timing import argument_parser, print_table
from copb.evaluation.days import Days
from copb.evaluation.sources import Source
from copb.tables.stays import read_stays

REAL_DAYS = 100
CELLS_PER_DEGREE = 50
PRIOR_MOVES = 5
"""How many moves a shorter context's forecast counts for, in the next longer context."""


class Move(NamedTuple):
    contexts: tuple[Hashable, ...]
    """From the shortest to the longest."""
    outcome: Hashable


Task = Callable[[Days, tuple[str, ...], int, int], Move]


def next_place(days: Days, _: tuple[str, ...], first: int, visit: int) -> Move:
    """The next cell of about 2 km, told as the present cell or the day's first where it is one of those."""
    opening, here, there = (
        (int(days.visits.lon[i] * CELLS_PER_DEGREE), int(days.visits.lat[i] * CELLS_PER_DEGREE))
        for i in (first, visit, visit + 1)
    )
    situation = here == opening, min(visit - first, 3)
    timed = *situation, days.visits.end_s[visit] // (3 * 3600)
    return Move(
        (situation, timed, (here == opening, here)), {opening: "first", here: "here"}.get(there, there)
    )


def next_intention(days: Days, names: tuple[str, ...], first: int, visit: int) -> Move:
    before, now, after = (names[days.visits.intention[i]] for i in (max(first, visit - 1), visit, visit + 1))
    hour = days.visits.end_s[visit] // 3600
    return Move((now, (now, hour // 3), (now, hour // 3, before), (now, hour, before)), after)


def moves_of(stays: Any, task: Task) -> list[Move]:
    labels, days = Source(stays, "the stays").whole()
    return [
        task(days, labels.names, first, visit)
        for first, stop in zip(days.offsets, days.offsets[1:], strict=False)
        for visit in range(first, stop - 1)
    ]


def accuracy(training: list[Move], test: list[Move]) -> float:
    followers: defaultdict[Hashable, Counter[Hashable]] = defaultdict(Counter)
    for move in training:
        for context in enumerate(((), *move.contexts)):
            followers[context][move.outcome] += 1

    def predict(contexts: tuple[Hashable, ...]) -> Hashable:
        chances: dict[Hashable, float] = {}
        for context in enumerate(((), *contexts)):
            seen = followers[context]
            total = seen.total() + PRIOR_MOVES
            chances = {x: (seen[x] + PRIOR_MOVES * chances.get(x, 0)) / total for x in chances or seen}
        return max(chances, key=chances.__getitem__)

    forecasts = {contexts: predict(contexts) for contexts in {move.contexts for move in test}}
    return sum(forecasts[move.contexts] == move.outcome for move in test) / len(test)


def of_people(stays: pa.Table, ids: Any) -> pa.Table:
    return stays.filter(pc.is_in(stays["person_id"], pa.array(ids)))


def accuracies(folder: Path, split: str, task: Task, sizes: list[int], seed: int) -> Iterator[float]:
    """With no days added, with each of `sizes` generated, and with 1,000 more real days."""
    stays, test = read_stays(folder / f"{split}_stays.csv.gz"), moves_of(folder / "test_stays.csv.gz", task)
    people = np.random.default_rng(seed).permutation(np.unique(stays["person_id"]))
    sample = of_people(stays, people[:REAL_DAYS])
    real = moves_of(sample, task)
    yield accuracy(real, test)
    city = copb.City.load(folder / "pois.csv") if task is next_place else copb.demo_city()
    with tempfile.TemporaryDirectory() as scratch:
        calibration = Path(scratch) / "calibration.json"
        copb.calibrate(sample, city=city, population=folder / f"{split}_people.csv", out=calibration)
        for size in sizes:
            out = Path(scratch) / str(size)
            run = copb.generate(city=city, calibration=calibration, people=size, seed=seed, out=out)
            yield accuracy(real + moves_of(run, task), test)
    yield accuracy(moves_of(of_people(stays, people[: REAL_DAYS + 1000]), task), test)


def main() -> None:
    parser = argument_parser(__doc__)
    sizes, seeds = ([100], range(1)) if parser.parse_args().quick else ([100, 1000, 10_000], range(3))
    data = real_data(parser)
    tasks = {
        "Next place, Beijing": (data / "beijing", "sample", next_place),
        "Next intention, NHTS": (data / "nhts2022", "train", next_intention),
    }
    means = (
        (name, np.mean([list(accuracies(*task, sizes, seed)) for seed in seeds], axis=0))
        for name, task in tasks.items()
    )
    print_table(
        ["Accuracy", f"{REAL_DAYS} real days", *(f"+ {size:,} generated" for size in sizes), "+ 1,000 real"],
        ([name, *(f"{share:.1%}" for share in shares)] for name, shares in means),
    )


if __name__ == "__main__":
    main()
