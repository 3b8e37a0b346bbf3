import asyncio
import random
import statistics

import pytest

from copb.llm import gate
from copb.llm.stalls import StallWatch
from copb.llm.window import Window
from tests.llm.conversations import run_days
from tests.llm.server import answer_for, serving


def settled(window, latency_s, rounds=60, capacity=10**9, start_s=0.0):
    """The limits over the last half of some rounds against a simulated server."""
    now, limits = start_s, []
    for _ in range(rounds):
        sent_at, count = now, window.limit
        for _ in range(count - capacity):
            window.strained(sent_at, now + 0.001)
        for taken_s in sorted(latency_s(count) for _ in range(min(count, capacity))):
            now = sent_at + taken_s
            window.answered(sent_at, now)
        limits.append(window.limit)
    return limits[rounds // 2 :]


def test_it_grows_to_the_ceiling_when_the_server_keeps_up_however_unevenly():
    rng = random.Random(0)
    assert set(settled(Window(500, starts_open=False), lambda _: rng.lognormvariate(1, 1))) == {500}


@pytest.mark.parametrize(("capacity", "least", "most"), [(10**9, 1000, 1000), (50, 40, 100), (0.8, 1, 3)])
def test_failures_that_no_cut_would_end_do_not_shrink_it(capacity, least, most):
    window, rng, limits = Window(1000, starts_open=True), random.Random(0), []
    for now in range(10_000):
        is_answered = rng.random() < 0.8 * min(1, capacity / window.limit)
        (window.answered if is_answered else window.strained)(now, now)
        limits.append(window.limit)
    assert least <= statistics.median(limits) <= most


@pytest.mark.parametrize("starts_open", [False, True])
def test_it_keeps_a_slow_servers_slots_full_and_its_queue_short(starts_open):
    window = Window(2000, starts_open=starts_open)
    if starts_open:  # the head of the first wave meets no queue
        for place in range(64):
            window.answered(0, 5 * (1 + place // 4))
    limits = settled(window, lambda in_flight: 5 * max(1, in_flight / 4), start_s=100)
    assert min(limits) >= 4 and max(limits) <= (200 if starts_open else 32)


def test_it_backs_off_under_refusals_and_recovers():
    window = Window(1000, starts_open=True)
    limits = settled(window, lambda _: 1.0, capacity=100)
    assert min(limits) > 60 and max(limits) < 160
    assert settled(window, lambda _: 1.0, rounds=20, start_s=10**4)[0] == 1000


def test_it_does_not_dwindle_when_the_server_just_gets_slower():
    window = Window(80, starts_open=True)
    settled(window, lambda _: 0.5)
    assert set(settled(window, lambda _: 20.0, start_s=10**4)) == {80}


def test_the_given_concurrency_is_reached_and_never_passed():
    with serving(gather=300) as server:
        run_days(server, people=400, turns=1, concurrency=300)
    assert server.stats["peak_in_flight"] == 300


def test_a_slow_first_answer_does_not_hold_back_the_rest(monkeypatch):
    monkeypatch.setattr(gate, "_SCOUTING_S", 0.01)
    everyone = asyncio.Barrier(3)

    async def complete(request):
        await everyone.wait()
        return answer_for(request)

    assert run_days(complete=complete, people=3, turns=1)[1]["requests"] == 3


def test_a_server_that_refuses_a_crowd_is_not_hammered():
    with serving(most_in_flight=20, latency_s=0.02) as server:
        _, usage = run_days(server, people=200, concurrency=100)
    assert usage["answers"] == 600 and server.stats["refused"] < 300


def test_started_conversations_finish_before_new_ones_open():
    with serving() as server:
        run_days(server, people=6, concurrency=1)
    people = [body["messages"][-1]["content"].split()[1] for body in server.bodies]
    assert people == sorted(people)


@pytest.mark.parametrize(("slowest_s", "allowed_s"), [(0, 300), (0.01, 20), (3, 90), (200, 800)])
def test_the_time_allowed_follows_the_servers_speed_however_long_its_queue(slowest_s, allowed_s):
    watch = StallWatch(None)
    watch.answered(slowest_s, 0)
    assert watch.allowed_s() == allowed_s
