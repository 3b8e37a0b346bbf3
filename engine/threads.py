"""How many threads to use."""

import os

from copb.errors import InputError

MAX_THREADS = 1024


def thread_count(wanted: int | None) -> int:
    """`wanted`, or else the cores that this process may use, which a job scheduler may have limited."""
    if wanted is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not 1 <= wanted <= MAX_THREADS:
        raise InputError(f"--threads is {wanted}; it must be from 1 to {MAX_THREADS}")
    return wanted
