"""Runs `copb generate --llm` as a process that can be interrupted, for tests and benchmarks."""

import signal
import subprocess
import sys
import time
from pathlib import Path

from tests.llm.server import stats_at

COPB = Path(sys.executable).with_name("copb")
STOPPED = 3


def command(url, out, **options):
    options = {"llm": "test-model", "base_url": url, "out": out, **options}
    flags = [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", str(value))]
    return [str(COPB), "generate", *flags]


def start(url, out, **options):
    return subprocess.Popen(
        command(url, out, **options), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )


def finish(url, out, **options):
    return subprocess.run(command(url, out, **options), capture_output=True, text=True)


def interrupt(url, out, after_requests, how=signal.SIGKILL, **options):
    """Signals the run once the server has seen that many more requests. False if it ended first."""
    due = stats_at(url)["requests"] + after_requests
    with start(url, out, **options) as process:
        while process.poll() is None and stats_at(url)["requests"] < due:
            time.sleep(0.01)
        was_running = process.poll() is None
        process.send_signal(how)
        process.communicate()
    return was_running


def share_of_limit(arrivals, per_minute, unit):
    """How much of a limit on "requests" or "tokens" was used between the first request and the last."""
    used = sum(tokens if unit == "tokens" else 1 for _, tokens in arrivals[:-1])
    return used / (per_minute * (arrivals[-1][0] - arrivals[0][0]) / 60)
