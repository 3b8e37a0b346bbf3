"""Chooses a place for every step, pausing each resident whenever they need a gravity draw.

The caller answers all waiting residents with one batch of draws for each intention and calls again.
"""

import math
from typing import NamedTuple

from copb.kernels.arrays import Floats, Int32s, Int64s, Keys
from copb.kernels.compiling import kernel, step
from copb.kernels.geometry import distance_km
from copb.kernels.grounding_steps import AT_HOME, AT_WORK, CAR, NOWHERE, UNCHOSEN, Steps, step_key, travel_s
from copb.kernels.randomness import child_key, uniform

MAX_DRAWS = 3
REMEMBERED_STEPS = 128
"""About a month of plans."""


class Rules(NamedTuple):
    place_lon_lat: Floats
    """A row a place, so that one cache line holds both."""
    usual_site: Int32s
    """For each intention: AT_HOME, AT_WORK or UNCHOSEN."""
    near_anchor: Floats
    """For each intention, the share of draws made round the next anchor."""
    nearby: Floats
    """For each intention, the share of first draws that look close by: in a chain, and there and back."""
    same_day_return: float
    return_chance: Floats
    """By the number of remembered visits on earlier days."""
    detour_slack_s: float
    travel_seconds: Floats


class Anchors(NamedTuple):
    """Arrays with a row a resident, and a column each for work and home: index them by site."""

    place: Int32s
    """The city's row at that spot, or -1. NOWHERE means that there is no workplace."""
    lon: Floats
    lat: Floats


class Progress(NamedTuple):
    """One entry a resident. `waiting` lists those who are not finished."""

    waiting: Int64s
    plan: Int64s
    at: Int64s
    draws: Int64s
    """How many draws step `at` has asked for."""
    queue: Int64s
    slot: Int64s
    least_overrun_s: Floats


class Queues(NamedTuple):
    """Draws asked for, and their answers: two rows an intention (far, near) with `length` entries in use."""

    length: Int64s
    lon: Floats
    lat: Floats
    key: Keys
    exclude: Int32s
    answer: Int32s


@step
def _place_of(steps: Steps, anchors: Anchors, resident: int, at: int) -> int:
    site = steps.site[at]
    return int(site if site >= 0 else anchors.place[resident, site])


@step
def _next_anchor(steps: Steps, at: int, day_end: int) -> int:
    """The day's next step at home or work, or -1."""
    for later in range(at + 1, day_end):
        if steps.site[later] == AT_HOME or steps.site[later] == AT_WORK:
            return later
    return -1


@step
def _pick_visit(steps: Steps, at: int, since: int, until: int, here: int, pick: int) -> tuple[int, int]:
    """How many steps in a range have step `at`'s intention, away from `here`, and number `pick`'s site."""
    visits, site = 0, NOWHERE
    for earlier in range(since, until):
        if steps.intention[earlier] == steps.intention[at] and 0 <= steps.site[earlier] != here:
            if visits == pick:
                site = steps.site[earlier]
                break
            visits += 1
    return visits, site


@step
def _known_place(
    steps: Steps, rules: Rules, resident: int, plan: int, at: int, here: int, chance: float
) -> int:
    """A place to go back to, in proportion to past visits, or NOWHERE."""
    since, until = steps.offsets[plan], at
    visits = _pick_visit(steps, at, since, until, here, -1)[0]
    share = rules.same_day_return if visits else 0.0
    if chance >= share:
        chance = (chance - share) / (1 - share)
        since, until = max(steps.offsets[resident * len(steps.ordinals)], since - REMEMBERED_STEPS), since
        visits = _pick_visit(steps, at, since, until, here, -1)[0]
        share = rules.return_chance[visits]
        if chance >= share:
            return NOWHERE
    return _pick_visit(steps, at, since, until, here, int(chance / share * visits))[1]


@step
def _overrun_s(steps: Steps, rules: Rules, before: int, at: int, anchor: int, place: int) -> float:
    """By how much going by way of `place`, in a car, exceeds the time planned before the next anchor."""
    if anchor < 0:
        return 0.0
    lon, lat = rules.place_lon_lat[place, 0], rules.place_lon_lat[place, 1]
    there_km = distance_km(steps.lon[before], steps.lat[before], lon, lat)
    detour_s = travel_s(rules.travel_seconds, CAR, there_km)
    if steps.site[before] == steps.site[anchor]:
        detour_s *= 2
    else:
        onward_km = distance_km(lon, lat, steps.lon[anchor], steps.lat[anchor])
        direct_km = distance_km(steps.lon[before], steps.lat[before], steps.lon[anchor], steps.lat[anchor])
        detour_s += travel_s(rules.travel_seconds, CAR, onward_km)
        detour_s -= travel_s(rules.travel_seconds, CAR, direct_km)
    planned_s = steps.start_s[anchor] - steps.start_s[at - 1] - steps.duration_s[at - 1]
    return float(detour_s - planned_s - rules.detour_slack_s)


@step
def _settle(
    steps: Steps, rules: Rules, anchors: Anchors, progress: Progress, queues: Queues, resident: int
) -> bool:
    """Give the resident's current outing a site and return True, or ask for a draw."""
    plan, at, draws = progress.plan[resident], progress.at[resident], progress.draws[resident]
    intention = steps.intention[at]
    before = at - 1
    while steps.site[before] == NOWHERE:
        before -= 1
    here = _place_of(steps, anchors, resident, before)
    anchor = _next_anchor(steps, at, steps.offsets[plan + 1])
    chance, key = uniform(child_key(step_key(steps, resident, plan, at), draws))
    if draws:
        place = queues.answer[progress.queue[resident], progress.slot[resident]]
    else:
        steps.site[at], progress.least_overrun_s[resident] = NOWHERE, math.inf
        place = _known_place(steps, rules, resident, plan, at, here, chance)

    ahead = -1 if anchor < 0 else _place_of(steps, anchors, resident, anchor)
    if place >= 0 and place != here and place != ahead and place != anchors.place[resident, AT_HOME]:
        overrun_s = _overrun_s(steps, rules, before, at, anchor, place)
        if overrun_s < progress.least_overrun_s[resident]:
            steps.site[at], progress.least_overrun_s[resident] = place, overrun_s
        if overrun_s <= 0:
            return True
    if draws == MAX_DRAWS:
        return True

    chance, key = uniform(key)
    there_and_back = anchor == at + 1 and steps.site[anchor] == steps.site[before]
    queue = 2 * intention + (draws == 0 and chance < rules.nearby[intention, int(there_and_back)])
    chance, key = uniform(key)
    round_anchor = anchor >= 0 and draws < MAX_DRAWS - 1 and chance < rules.near_anchor[intention]
    origin = anchor if round_anchor else before
    slot = queues.length[queue]
    queues.lon[queue, slot], queues.lat[queue, slot] = steps.lon[origin], steps.lat[origin]
    queues.key[queue, slot] = child_key(key, 0)
    queues.exclude[queue, slot] = ahead if round_anchor else here
    queues.length[queue] += 1
    progress.queue[resident], progress.slot[resident], progress.draws[resident] = queue, slot, draws + 1
    return False


@step
def _mark_anchors(steps: Steps, rules: Rules, anchors: Anchors, resident: int) -> None:
    days = len(steps.ordinals)
    for at in range(steps.offsets[resident * days], steps.offsets[(resident + 1) * days]):
        site = rules.usual_site[steps.intention[at]]
        if site != UNCHOSEN:
            steps.site[at] = NOWHERE if anchors.place[resident, site] == NOWHERE else site
            steps.lon[at], steps.lat[at] = anchors.lon[resident, site], anchors.lat[resident, site]


@kernel
def choose_places(
    steps: Steps, rules: Rules, anchors: Anchors, progress: Progress, queues: Queues, waiting: int
) -> int:
    """Advance the first `waiting` of `progress.waiting`, and return how many of them still wait.

    `steps.site` starts as UNCHOSEN, or as a row of the city where the plan names one.
    """
    days, still_waiting = len(steps.ordinals), 0
    for position in range(waiting):
        resident = progress.waiting[position]
        if progress.draws[resident] == 0:
            _mark_anchors(steps, rules, anchors, resident)
        for at in range(progress.at[resident], steps.offsets[(resident + 1) * days]):
            if steps.site[at] == UNCHOSEN or progress.draws[resident]:
                while at >= steps.offsets[progress.plan[resident] + 1]:
                    progress.plan[resident] += 1
                progress.at[resident] = at
                if not _settle(steps, rules, anchors, progress, queues, resident):
                    progress.waiting[still_waiting] = resident
                    still_waiting += 1
                    break
                progress.draws[resident] = 0
            site = steps.site[at]
            if site >= 0:
                steps.lon[at], steps.lat[at] = rules.place_lon_lat[site, 0], rules.place_lon_lat[site, 1]
    return still_waiting
