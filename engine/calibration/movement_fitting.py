"""Fits every part of `Movement` to observed days."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from copb.calibration.decay_fitting import DecayFit, Limits, fit_family
from copb.calibration.movement import Movement
from copb.calibration.profiles import LONGEST_KM
from copb.calibration.returns_fitting import ReturnsFit, fit_returns
from copb.calibration.travel_fitting import TravelFit, fit_travel
from copb.calibration.trips import Destinations, Trips
from copb.grounding.venues import pool_for, pulled_weights, venue_names
from copb.kernels.arrays import Floats
from copb.places.city import City
from copb.places.demo import demo_city

# For commutes, then outings. Lengths with no map behind them cannot show that people prefer the very
# nearest place, and include journeys out of town.
_MAPPED_LIMITS = (Limits(0.001, LONGEST_KM, 0.95), Limits(0.001, 60, 0.95))
_URBAN_LIMITS = (Limits(0.3, 50, 0), Limits(0.3, 30, 0))
_STAND_IN_ORIGINS = 1500
_REFERENCE_PLACES = 200_000
_PRIOR_VISITS = 5


@dataclass(frozen=True)
class MovementFit:
    movement: Movement
    decays: dict[str, DecayFit]
    travel: TravelFit
    returns: ReturnsFit
    notes: list[str]


def fit_movement(trips: Trips, city: City | None, prior: Movement) -> MovementFit:
    """With no city or no coordinates, lengths are fitted from homes spread over the city or the reference."""
    mapped = city is not None and trips.has_coordinates
    notes = []
    if city is None and np.isfinite(trips.km).any():
        notes.append("With no --city, distance decay was fitted on a synthetic city 80 km across.")
    city = reference_city() if city is None else city
    families = [trips.commutes(), trips.outings()]
    observed = families[0] | families[1]
    priors = dict(prior.reaches)
    if not mapped:
        homes = city.rows_of("home") if len(city.rows_of("home")) else np.arange(len(city))
        homes = np.random.default_rng(0).choice(homes, _STAND_IN_ORIGINS)
        families = [_all_round(family, city.places.lon[homes], city.places.lat[homes]) for family in families]
    elif not trips.days.labelled:
        for name, chosen in observed.items():
            priors[name] = replace(priors[name], venues=_venue_shares(trips, city, name, chosen))
        # A label taken from the place reached favours origins that have such places close by. A plan
        # does not know what is close by, so each kind of outing is fitted from the origins of them all.
        origins = np.concatenate(
            [(chosen.origin_lon, chosen.origin_lat) for chosen in families[1].values()], 1
        )
        families[1] = _all_round(families[1], *origins)
    notes += [
        f"The city has no place for {name}, so its trips were left out of the fit."
        for name, chosen in observed.items()
        if len(chosen.km) and not len(pool_for(city, None, name, priors[name].venues).rows)
    ]
    travel, returns = fit_travel(trips, prior.modes), fit_returns(trips, prior.returns)
    weight = pulled_weights(city.places, prior.visits)
    decays: dict[str, DecayFit] = {}
    for family, limits in zip(families, _MAPPED_LIMITS if mapped else _URBAN_LIMITS, strict=True):
        pools = {name: pool_for(city, weight, name, priors[name].venues) for name in family}
        decays |= fit_family(family, city.places, pools, {name: priors[name] for name in family}, limits)
    if decays["work"].trips and not trips.days.employment.any():
        # With no employment to tell them apart, the trips to work hold those to school too.
        decays["school"] = DecayFit(replace(decays["work"].reach, venues=priors["school"].venues))
    reaches = {name: fit.reach for name, fit in decays.items()}
    movement = Movement(reaches, travel.modes, returns.returns, prior.detour_slack_min, prior.visits)
    return MovementFit(movement, decays, travel, returns, notes)


def _all_round(family: dict[str, Destinations], lon: Floats, lat: Floats) -> dict[str, Destinations]:
    return {
        name: dataclasses.replace(chosen, origin_lon=lon, origin_lat=lat) for name, chosen in family.items()
    }


def reference_city() -> City:
    """The demo city at twice the width, 80 km, which is about that of the metropolitan areas in surveys."""
    city = demo_city(_REFERENCE_PLACES)
    lon, lat = (2 * degrees - degrees.mean() for degrees in (city.places.lon, city.places.lat))
    return City(dataclasses.replace(city.places, lon=lon, lat=lat), city.intentions)


def _venue_shares(trips: Trips, city: City, name: str, chosen: Destinations) -> dict[str, float]:
    """The kinds of place at which an inferred intention was seen, such as leisure at other people's homes."""
    names, rows = venue_names(city), trips.days.city_row[chosen.stay]
    visits = np.bincount(city.places.kind[rows[rows >= 0]] % len(names), chosen.weight[rows >= 0], len(names))
    visits[names.index(name)] += _PRIOR_VISITS
    shares = (visits / visits.sum()).round(2).tolist()
    venues = {kind: share for kind, share in zip(names, shares, strict=True) if share}
    return venues if len(venues) > 1 else {}
