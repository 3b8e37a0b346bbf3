"""Rate limits, caps, memory, faults and kills at full size, judged by what a loopback server saw."""

import random
import tempfile
from pathlib import Path

from bench.timing import argument_parser, print_table, time_command
from tests.llm.commands import command, finish, interrupt, share_of_limit, start
from tests.llm.server import serving_apart, stats_at
from tests.runs.checks import assert_same_rows

PLANS = {"reuse": 1, "personas": 5}
REQUESTS_BEFORE_THE_CROWD = 2 * PLANS["personas"] + 1
PATIENT = {"timeout": 300}


def memory(scratch, quick):
    """The server answers no step until all the requests are in flight together."""
    in_flight = 100 if quick else 10_000
    with serving_apart(gather=in_flight, gathers_form="step") as url:
        size = {"people": in_flight * 3 // 2, "concurrency": in_flight}
        timing = time_command(command(url, scratch / "memory", **size, **PLANS, **PATIENT))
        yield stats_at(url)["peak_in_flight"], timing.peak_mb


def rate_limits(scratch, quick):
    """The server enforces both limits over a sliding 10 s window; one of them binds."""
    for binding, limits in (
        ("requests", {"rpm": 6000, "tpm": 10**8}),
        ("tokens", {"rpm": 10**5, "tpm": 10**7}),
    ):
        for source in ("given", "learned"):
            with serving_apart(
                **limits, window_s=10, latency_s=0.2, advertises_limits=source == "learned"
            ) as url:
                options = PLANS | {"people": 30 if quick else 4800} | (limits if source == "given" else {})
                finish(url, scratch / f"{binding}-{source}", **options).check_returncode()
                stats = stats_at(url)
            arrivals, limit = stats["arrivals"], limits["rpm" if binding == "requests" else "tpm"]
            # At both ends of a run, too few conversations are open to use the limit.
            middle = arrivals[len(arrivals) // 20 : -len(arrivals) // 20]
            used = (f"{share_of_limit(span, limit, binding):.1%}" for span in (arrivals, middle))
            yield f"{binding}, {source}", stats["requests"], *used, stats["refused"]


def caps(scratch, quick):
    """The first kill comes with every request in flight. What a kill cuts off stays counted as spent."""
    in_flight = 200 if quick else 5000
    budget = in_flight * 10_000
    cost_cap = {"max_cost": budget / 1e6, "input_price": 1, "output_price": 1}
    kills = REQUESTS_BEFORE_THE_CROWD + in_flight, in_flight, in_flight // 2
    for name, cap, kills_after_requests, shards in (
        ("--token-budget", {"token_budget": budget}, (), 1),
        ("--max-cost, 3 kills", cost_cap, kills, 1),
        ("--token-budget, 4 shards at once", {"token_budget": budget}, (), 4),
    ):
        options = PLANS | PATIENT | cap | {"people": 5 * in_flight, "concurrency": in_flight // shards}
        out = Path(tempfile.mkdtemp(dir=scratch))
        with serving_apart(latency_s=in_flight / 5000, gather=in_flight, gathers_form="step") as url:
            for requests in kills_after_requests:
                assert interrupt(url, out, requests, **options)
            for process in [start(url, out, shard=f"{index}/{shards}", **options) for index in range(shards)]:
                assert "could pass" in (errors := process.communicate()[1]), errors
            stats = stats_at(url)
        held = "yes" if stats["tokens"] <= budget else "NO"
        yield name, stats["peak_in_flight"], budget, stats["tokens"], held


def faults_and_kills(scratch, quick):
    people, kills = (60, 2) if quick else (2000, 20)
    options, rng = PLANS | {"people": people, "concurrency": 200, "timeout": 2}, random.Random(0)
    with serving_apart() as url:
        finish(url, scratch / "calm", **options).check_returncode()
        needed = stats_at(url)["requests"]
    with serving_apart(fault_rate=0.2, latency_s=0.05) as url:
        moments = [rng.randint(1, 2 * needed // kills) for _ in range(kills)]
        landed = sum(interrupt(url, scratch / "rough", moment, **options) for moment in moments)
        finish(url, scratch / "rough", **options).check_returncode()
        stats = stats_at(url)
    assert_same_rows(scratch / "calm", scratch / "rough")
    yield needed, stats["requests"], stats["faults"], landed, "the same"


# Memory comes first, because a child's peak counts what its parent held when it started.
TABLES = {
    memory: ["Most requests in flight", "Peak memory of `copb generate`, MB"],
    rate_limits: ["Binding limit", "Requests", "Share used", "In the middle 90%", "Refused"],
    caps: ["Cap", "Most in flight", "Tokens allowed", "Tokens served", "Held"],
    faults_and_kills: ["Requests needed", "Requests made", "Faults", "Kills", "Rows"],
}


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--only", choices=[rows.__name__ for rows in TABLES], help="print one table")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for rows, header in TABLES.items():
            if args.only in (None, rows.__name__):
                print_table(header, rows(Path(folder), args.quick))


if __name__ == "__main__":
    main()
