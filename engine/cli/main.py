"""The `copb` command. Only the chosen command's module is imported, so that help and errors are quick."""

import argparse
import gc
import importlib
import re
import signal
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from copb import __version__
from copb.errors import CopbError, RunStopped

COMMANDS = {
    "generate": "generate a city's days into a run folder",
    "inspect": "show what copb makes of a city's file",
    "calibrate": "fit habits and distances to a sample of real stays",
    "evaluate": "score a run against real stays",
    "report": "write a run's one-page HTML report",
    "export": "write a run in another tool's format",
    "compare": "run several workflows on the same people and score them",
    "distill": "teach a small model, or the compact planner, from a run",
    "audit": "check a run's privacy and diversity",
}
BAD_INPUT, STOPPED, INTERRUPTED = 2, 3, 130
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any):
        super().__init__(allow_abbrev=False, **options)
        # A western box such as -15.5,28.0,-15.4,28.2 is a value, not a flag.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT, f"copb: {message} (see `{self.prog} --help`)\n")


def program() -> NoReturn:
    """`main` in a process of its own, which may tune the interpreter."""
    # By default, collecting takes a quarter of the CPU while thousands of requests are in flight.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    status = main()
    gc.freeze()  # spares a last collection at exit
    sys.exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    parser = _Parser(prog="copb", description="Generate the daily movements of a city's whole population.")
    parser.add_argument("--version", action="version", version=f"copb {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, about in COMMANDS.items():
        command = commands.add_parser(name, help=about, description=about[0].upper() + about[1:] + ".")
        if name == words[0]:
            module = importlib.import_module(f"copb.cli.{name}")
            module.configure(command)
    args = parser.parse_args(words)

    # Job schedulers send SIGTERM before they kill; it gets the same tidy stop as Ctrl-C.
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        module.run(args)
    except KeyboardInterrupt:
        carry_on = "; the same command carries on" if words[0] == "generate" else ""
        return _fail(f"interrupted{carry_on}", INTERRUPTED)
    except (CopbError, OSError) as error:
        return _fail(str(error), STOPPED if isinstance(error, RunStopped) else BAD_INPUT)
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
    return 0


def _fail(message: str, status: int) -> int:
    print("copb:", " ".join(message.splitlines()), file=sys.stderr)
    return status
