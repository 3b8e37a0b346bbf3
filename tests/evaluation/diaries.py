"""Hand-made and made-up stays, and the controls that an evaluation must fail."""

import numpy as np
import pandas as pd

MONDAY = pd.Timestamp("2025-06-02")


def stays_of(*rows):
    """Each row is person, start and end in hours after Monday's midnight, intention, then lon and lat."""
    frame = pd.DataFrame(
        rows, columns=["person_id", "start", "end", "intention", "lon", "lat"][: len(rows[0])]
    )
    for side in ("start", "end"):
        frame[side] = (MONDAY + pd.to_timedelta(frame[side], unit="h")).dt.round("s")
    return frame


def town(people, seed, first_id=0, days=1):
    """Commuters and others in a town 9 km across at latitude and longitude zero."""
    places = np.random.default_rng(0).uniform(0.001, 0.08, (300, 2))
    rng, rows = np.random.default_rng(seed), []
    for person in range(first_id, first_id + people):
        home, work = places[rng.choice(len(places), 2, replace=False)]
        for midnight in range(0, 24 * days, 24):
            outings = [("work", rng.uniform(5, 8), work)] * (rng.random() < 0.6)
            outings += [
                (rng.choice(["shop", "eat", "leisure"]), rng.uniform(0.3, 2), rng.choice(places))
                for _ in range(rng.integers(3))
            ]
            clock = midnight + rng.uniform(7, 9)
            rows.append((person, midnight, clock, "home", *home))
            for intention, hours, place in outings:
                rows.append((person, clock + 0.25, clock := clock + 0.25 + hours, intention, *place))
            rows.append((person, clock + 0.25 * bool(outings), midnight + 24, "home", *home))
    return stays_of(*rows)


def shuffled(stays, seed=0):
    """Each person's one day in another order, with every stay's length and the gaps between them kept."""
    gap = (stays.start - stays.groupby("person_id").end.shift()).fillna(pd.Timedelta(0))
    opens = stays.groupby("person_id").start.transform("min")
    moved = (
        stays.sample(frac=1, random_state=seed).sort_values("person_id", kind="stable").set_index(stays.index)
    )
    length = moved.end - moved.start
    end = opens + (gap + length).groupby(stays.person_id).cumsum()
    return moved.assign(start=end - length, end=end)


def majority_day(stays):
    """Everyone does, in each half hour of their one day, what most people do then."""
    midnight = stays.groupby("person_id").start.transform("min").dt.normalize()
    half_hours = pd.to_timedelta(np.arange(4, 24, 0.5), unit="h")
    modes = pd.Series(
        stays.intention[(stays.start <= at) & (at < stays.end)].mode()[0]
        for at in (midnight + start + pd.Timedelta(minutes=7) for start in half_hours)
    )
    opens = modes != modes.shift()
    day = pd.DataFrame({"intention": modes[opens], "start": half_hours[opens]})
    day["end"] = day.start.shift(-1, fill_value=pd.Timedelta(hours=24))
    people = pd.DataFrame({"person_id": stays.person_id, "midnight": midnight}).drop_duplicates()
    days = people.merge(day, how="cross")
    return days.assign(start=days.midnight + days.start, end=days.midnight + days.end).drop(
        columns="midnight"
    )
