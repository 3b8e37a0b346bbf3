"""Tells the user why a first run is slow."""

import sys
from typing import Any

from numba.core import event


class _Announcer(event.Listener):  # type: ignore[misc]
    announced = False

    def on_start(self, _: Any) -> None:
        if not self.announced:
            self.announced = True
            print("Compiling the kernels for this machine; later runs skip this.", file=sys.stderr)

    def on_end(self, _: Any) -> None:
        pass


def announce_compiling() -> None:
    event.register("numba:compile", _Announcer())
