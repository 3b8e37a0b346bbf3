"""One export under way: the run, the options, and the threads that convert its parts."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from copb.runs.folder import Run
from copb.threads import thread_count

Part = TypeVar("Part")
Converted = TypeVar("Converted")

_MOST_THREADS = 4  # each holds a part's text, and one writer cannot keep up with more


@dataclass(frozen=True)
class Job:
    run: Run
    path: Path
    """The draft to write. Its name ends as the final file's does."""
    crs: str | None
    zones: str | Path | None
    cell_m: int | None


def converted(convert: Callable[[Part], Converted], parts: Iterable[Part]) -> Iterator[Converted]:
    """Like `map`, but a few parts are converted on threads while the caller writes."""
    threads = min(thread_count(None), _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future[Converted]] = deque()
        for part in parts:
            waiting.append(pool.submit(convert, part))
            if len(waiting) > threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
