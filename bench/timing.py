"""What every benchmark shares: clocks, the --quick switch and the table of results."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

COPB = str(Path(sys.executable).with_name("copb"))


class Timing(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float = float("nan")
    """Peak resident memory, which only a separate process can report."""


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to check that it runs")
    return parser


def time_call(call: Callable[[], object], repeats: int = 1) -> Timing:
    """The quickest of `repeats` calls in this process. CPU time covers all its threads."""
    timings = []
    for _ in range(repeats):
        wall_s, cpu_s = time.perf_counter(), time.process_time()
        call()
        timings.append(Timing(time.perf_counter() - wall_s, time.process_time() - cpu_s))
    return min(timings)


def time_command(
    command: Sequence[object], env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> Timing:
    """Run a command to its end with its output hidden, and fail if it does."""
    started_s = time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env=os.environ | dict(env or {}),
        cwd=cwd,
    ) as process:
        assert process.stderr
        errors = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise RuntimeError(f"{command} failed: {errors}")
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return Timing(
        time.perf_counter() - started_s,
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss * bytes_per_unit / 1e6,
    )


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is ready."""
    print("\n| " + " | ".join(header) + " |\n|" + " --- |" * len(header))
    for row in rows:
        print("| " + " | ".join(map(_cell, row)) + " |", flush=True)


def _cell(value: object) -> str:
    if isinstance(value, int | float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return str(value)
