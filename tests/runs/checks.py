"""What must hold of every run, whatever made its plans."""

import numpy as np
import pandas as pd

import copb
from tests.places.oracle import great_circle_km


def frame_of(run, table="stays"):
    frame = copb.Run.open(run).table(table).to_pandas()
    return frame.astype(dict.fromkeys(frame.select_dtypes("category"), object))


def assert_same_rows(run, other, tables=("stays", "people", "plans")):
    for table in tables:
        pd.testing.assert_frame_equal(frame_of(run, table), frame_of(other, table))


def assert_days_are_possible(run, city):
    run = copb.Run.open(run)
    stays, people = frame_of(run), frame_of(run, "people")
    stays["day"] = stays.start.dt.normalize()
    days = stays.groupby(["person_id", "day"])
    assert days.ngroups == len(people) * len(run.dates)
    assert (days.start.first() == days.day.first()).all()
    assert (days.end.last() == days.day.first() + pd.Timedelta(days=1)).all()
    assert (stays.end > stays.start).all()

    before = stays.shift()
    follows = stays.person_id == before.person_id
    hours = (stays.start - before.end).dt.total_seconds()[follows] / 3600
    km = great_circle_km(before.lon, before.lat, stays.lon, stays.lat)[follows]
    assert (hours >= 0).all()
    assert (km <= 150 * hours).all()

    for intentions, anchor in ((["home", "sleep"], "home"), (["work"], "work")):
        there = stays[stays.intention.isin(intentions)].merge(people, on="person_id")
        assert ((there.lon == there[f"{anchor}_lon"]) & (there.lat == there[f"{anchor}_lat"])).all()

    kinds = np.array(city.intentions.place_kinds)[city.places.kind]
    visits = stays[stays.poi_id.notna()]
    kind = visits.poi_id.map(pd.Series(kinds, city.places.poi_id.to_pylist())).replace("school", "work")
    assert (kind == visits.intention.replace("sleep", "home")).all()
