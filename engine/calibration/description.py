"""Says what a calibration fitted, and how well."""

from collections.abc import Iterator

import numpy as np

from copb.calibration.days import ObservedDays
from copb.calibration.decay_fitting import DecayFit
from copb.calibration.model import Calibration
from copb.calibration.movement import NEARBY_KM, Reach
from copb.calibration.movement_fitting import MovementFit
from copb.calibration.rehearsal import Rehearsal
from copb.calibration.returns_fitting import ReturnsFit
from copb.calibration.surface import Surface
from copb.calibration.surface_fitting import LEAST_PEOPLE
from copb.calibration.travel_fitting import TravelFit

_SHOWN_KM = np.array([1.0, 5.0])


def describe(
    calibration: Calibration, fit: MovementFit, days: ObservedDays, rehearsal: Rehearsal | None = None
) -> str:
    labels = "as labelled" if days.labelled else "inferred from times and places"
    shares = np.array(calibration.habits.intentions_per_day)
    steps = float(shares @ np.arange(1, len(shares) + 1) / shares.sum())
    lines = [
        f"{calibration.note[0].upper()}{calibration.note[1:]}, with intentions {labels}.",
        f"Habits: {len(days.intention) / days.day_count:.2f} stays a day observed; "
        f"{steps:.2f} intentions a day fitted, counting sleep.",
        "",
        *_decays(fit.decays, calibration.movement.reaches),
        *([] if rehearsal is None else [_short_trips(rehearsal)]),
        "",
        *_travel(fit.travel),
        "",
        _returns(fit.returns),
        _map("Homes", calibration.homes),
        _map("Visits", calibration.movement.visits),
        *(f"Note: {note}" for note in days.notes + fit.notes),
    ]
    return "\n".join(lines)


def _decays(decays: dict[str, DecayFit], reaches: dict[str, Reach]) -> Iterator[str]:
    yield (
        "Distance     trips  exponent  offset km  reach km  near anchor     nearby"
        "  median km: seen  fitted  worst gap"
    )
    for name, fit in decays.items():
        reach, gravity = reaches[name], reaches[name].gravity
        quality = f"{fit.observed_median_km:17.2f}{fit.fitted_median_km:8.2f}{fit.largest_gap:11.1%}"
        yield (
            f"{name:10}{fit.trips:8,}{gravity.exponent:10.2f}{gravity.offset_km:11.2f}"
            f"{gravity.radius_km:10.0f}{reach.near_anchor:13.0%}"
            f"{reach.nearby:6.0%}{reach.nearby_there_and_back:5.0%}"
            + (quality if fit.trips else "  (built-in, moved with similar trips)")
        )
    for name, fit in decays.items():
        if fit.reach.venues:
            venues = sorted(fit.reach.venues.items(), key=lambda venue: -venue[1])
            yield f"Places for {name}: " + ", ".join(f"{kind} {share:.0%}" for kind, share in venues)


def _short_trips(rehearsal: Rehearsal) -> str:
    return (
        f"Trips under {NEARBY_KM} km: {rehearsal.observed_short_share:.1%} seen, "
        f"{rehearsal.generated_short_share:.1%} in whole days generated for the same homes."
    )


def _travel(travel: TravelFit) -> Iterator[str]:
    yield "Mode   minutes: 1 km  5 km" + "  tours: seen  fitted" * bool(travel.observed_shares)
    for name, mode in travel.modes.items():
        short_min, long_min = mode.minutes(_SHOWN_KM)
        line = f"{name:7}{short_min:13.0f}{long_min:6.0f}"
        if travel.observed_shares:
            line += f"{travel.observed_shares[name]:13.1%}{travel.fitted_shares[name]:8.1%}"
        yield line
    if travel.timed_trips:
        yield (
            f"Travel times: {travel.timed_trips:,} trips, median error {travel.median_error_min:.1f} min; "
            f"{travel.unobserved_gaps:,} gaps were too long or too short to be a trip."
        )
    else:
        yield "Travel times: built-in, since no gap between stays has a distance that it could cover."
    if not travel.observed_shares:
        yield "Mode shares: built-in (US), since the stays name no modes."
    if travel.unknown_modes:
        yield "Modes left out: " + ", ".join(map(repr, travel.unknown_modes[:8])) + "."


def _returns(fit: ReturnsFit) -> str:
    def evidence(chances: int) -> str:
        return f"from {chances:,} outings" if chances else "built-in"

    today, earlier = evidence(fit.same_day_chances), evidence(fit.earlier_day_chances)
    return (
        f"Returns: {fit.returns.same_day:.0%} to a place from the same day ({today}), "
        f"{1 - fit.returns.explore:.0%} to one used once on an earlier day ({earlier})."
    )


def _map(title: str, surface: Surface | None) -> str:
    if surface is None:
        return (
            f"{title}: spread as the city's places are. A map needs --city and more people with coordinates."
        )
    pulls = [pull for _, _, pull in surface.cells] + [surface.elsewhere]
    return (
        f"{title}: a map of {surface.cell_km:g} km cells, with pulls from {min(pulls):g} to {max(pulls):g}; "
        f"cells with under {LEAST_PEOPLE} people are pooled."
    )
