"""Rate limits, caps, faults and kills at full size, judged by what a loopback server saw."""

import random
import tempfile
from pathlib import Path

from bench.timing import argument_parser, print_table
from tests.llm.commands import finish, interrupt, share_of_limit, start
from tests.llm.server import serving_apart, stats_at
from tests.runs.checks import assert_same_rows

PLANS = {"reuse": 1, "personas": 20}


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
                options = PLANS | {"people": 30 if quick else 1200} | (limits if source == "given" else {})
                finish(url, scratch / f"{binding}-{source}", **options).check_returncode()
                stats = stats_at(url)
            used = share_of_limit(
                stats["arrivals"], limits["rpm" if binding == "requests" else "tpm"], binding
            )
            yield f"{binding}, {source}", stats["requests"], f"{used:.1%}", stats["refused"]


def caps(scratch, quick):
    in_flight = 48 if quick else 5000
    budget = in_flight * 8000
    cost_cap = {"max_cost": budget / 1e6, "input_price": 1, "output_price": 1}
    for name, cap, kills, shards in (
        ("--token-budget", {"token_budget": budget}, 0, 1),
        ("--max-cost, 3 kills", cost_cap, 3, 1),
        ("--token-budget, 4 shards at once", {"token_budget": budget}, 0, 4),
    ):
        options = PLANS | cap | {"people": 3 * in_flight, "concurrency": in_flight // shards}
        out = Path(tempfile.mkdtemp(dir=scratch))
        with serving_apart(latency_s=in_flight / 1000) as url:
            for _ in range(kills):
                interrupt(url, out, in_flight // 4, **options)
            for process in [start(url, out, shard=f"{index}/{shards}", **options) for index in range(shards)]:
                assert "could pass" in (errors := process.communicate()[1]), errors
            stats = stats_at(url)
        yield name, stats["peak_in_flight"], budget, stats["tokens"], stats["tokens"] <= budget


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


def main():
    quick = argument_parser(__doc__).parse_args().quick
    with tempfile.TemporaryDirectory() as folder:
        for header, rows in (
            (["Binding limit", "Requests", "Share used", "Refused"], rate_limits),
            (["Cap", "Most in flight", "Tokens allowed", "Tokens served", "Held"], caps),
            (["Requests needed", "Requests made", "Faults", "Kills", "Rows"], faults_and_kills),
        ):
            print_table(header, rows(Path(folder), quick))


if __name__ == "__main__":
    main()
