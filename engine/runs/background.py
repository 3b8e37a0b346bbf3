"""An event loop in a thread of its own, so that blocking calls work even inside a notebook's loop."""

import asyncio
import sys
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, Generic, TypeVar

Result = TypeVar("Result")


def _new_event_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


class BackgroundTask(Generic[Result]):
    def __init__(self, coroutine: Coroutine[Any, Any, Result]):
        self._loop = _new_event_loop()
        self._task = self._loop.create_task(coroutine)
        self._ended = threading.Event()
        threading.Thread(target=self._run, name="copb", daemon=True).start()

    def _run(self) -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(asyncio.wait([self._task]))
        finally:
            self._ended.set()

    def result(self) -> Result:
        """Wait for the task. Ctrl-C cancels it and waits for it to tidy up; a second one does not wait."""
        try:
            self._ended.wait()
        except BaseException:
            self.cancel()
            self._ended.wait()
            raise
        return self._task.result()

    def call_soon(self, callback: Callable[[], object]) -> None:
        with suppress(RuntimeError):  # The loop is closed once the task has ended.
            self._loop.call_soon_threadsafe(callback)

    def cancel(self) -> None:
        self.call_soon(self._task.cancel)
