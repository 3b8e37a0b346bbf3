"""Generates one day with fastmob's DITRAS or DensityEPR. Runs in the peers' own environment.

Each peer gets what copb gets: the places, the sample's stays and the homes. A place's relevance is one
more than its visits in the sample, and DITRAS's diary is fitted on the sample's days. fastmob goes online
only to fetch its data sets or a named area's outline, and neither is asked for here.
"""

import argparse

import pandas as pd
from fastmob import Locations
from fastmob.models import DensityEPR, Ditras, Gravity, MarkovDiaryGenerator


def fitted_diary(sample: pd.DataFrame, midnight: pd.Timestamp) -> MarkovDiaryGenerator:
    """The diary reads one fix an hour: the place last reached by the middle of that hour."""
    hours = pd.DataFrame({"datetime": pd.date_range(midnight, periods=24, freq="h")})
    fixes = hours.merge(sample.person_id.drop_duplicates(), how="cross")
    fixes["start"] = (fixes.datetime + pd.Timedelta(minutes=30)).astype(sample.start.dtype)
    fixes = pd.merge_asof(fixes, sample.sort_values("start"), on="start", by="person_id").dropna()
    fixes = fixes.rename(columns={"person_id": "uid"}).sort_values(["uid", "datetime"])
    diary = MarkovDiaryGenerator()
    diary.fit(fixes, fixes.uid.nunique(), lid="poi_id")
    return diary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "places", "sample", "people", "out"):
        parser.add_argument(name)
    parser.add_argument("exponent", type=float)
    parser.add_argument("seed", type=int)
    args = parser.parse_args()
    places, people = pd.read_csv(args.places), pd.read_csv(args.people)
    sample = pd.read_csv(args.sample, parse_dates=["start"])
    midnight = sample.start.min().normalize()
    next_midnight = midnight + pd.Timedelta(days=1)

    places["relevance"] = 1.0 + places.poi_id.map(sample.poi_id.value_counts()).fillna(0)
    spots = places.drop_duplicates(["lon", "lat"]).reset_index()
    homes = people.merge(spots, how="left", left_on=["home_lon", "home_lat"], right_on=["lon", "lat"])[
        "index"
    ]
    model = Ditras(fitted_diary(sample, midnight)) if args.model == "DITRAS" else DensityEPR()
    made = model.generate(
        midnight,
        next_midnight,
        Locations.from_tessellation(places, tile_id_col="poi_id"),
        gravity_singly=Gravity(deterrence_func_args=[-args.exponent]),
        n_agents=len(people),
        starting_locations=homes.tolist(),
        random_state=args.seed,
    )
    stays = pd.DataFrame(getattr(made, "df", made)).rename(columns={"datetime": "start", "lng": "lon"})
    stays["start"] = stays.start.dt.floor("s")
    stays["person_id"] = people.person_id.to_numpy()[stays.uid - stays.uid.min()]
    stays["end"] = stays.groupby("uid").start.shift(-1).fillna(next_midnight)
    stays[["person_id", "start", "end", "lon", "lat"]].to_csv(args.out, index=False)


if __name__ == "__main__":
    main()
