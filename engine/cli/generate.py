"""copb generate"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from copb.cli.flags import add_city_flags, add_flags, options_from
from copb.llm.options import LlmOptions
from copb.planning.options import ConversationOptions
from copb.runs.settings import Progress, RunOptions, Settings

_LOG_INTERVAL_S = 30.0


def configure(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, RunOptions)
    parser.add_argument(
        "--dry-run", action="store_true", help="estimate requests, tokens, cost and time, and stop"
    )
    add_city_flags(parser)
    add_flags(parser.add_argument_group("planning with a language model"), LlmOptions)
    add_flags(parser.add_argument_group("the conversation"), ConversationOptions)


def run(args: argparse.Namespace) -> None:
    started_s = time.monotonic()
    options = options_from(args, Settings)
    Settings(**options)  # A mistyped option is refused before the slow imports.

    from copb.cli.compiling import announce_compiling
    from copb.runs.generate import estimate, generate
    from copb.runs.summary import summarise

    announce_compiling()
    if args.dry_run:
        print(estimate(**options))
        return
    if "llm" in options:
        _allow_many_connections()
    with _progress_bar() if sys.stderr.isatty() else _progress_log() as show:
        finished = generate(**options, progress=show)
    print(summarise(finished))
    print(f"Done in {time.monotonic() - started_s:.1f} s.")


def _allow_many_connections() -> None:
    """Each request in flight holds a file descriptor, and the usual soft limit is 1,024 or less."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        # macOS calls its hard limit infinite, yet refuses a soft one above this.
        wanted = max(soft, 10_240) if hard == resource.RLIM_INFINITY else hard
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


@contextmanager
def _progress_bar() -> Iterator[Callable[[Progress], None]]:
    from rich import progress as widgets
    from rich.console import Console

    from copb.runs.summary import describe_usage

    columns = (
        "Residents",
        widgets.BarColumn(),
        widgets.MofNCompleteColumn(),
        widgets.TimeRemainingColumn(),
        "{task.description}",
    )
    with widgets.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("loading", total=None)
        yield lambda now: bar.update(
            task, completed=now.residents_done, total=now.residents, description=describe_usage(now.usage)
        )


@contextmanager
def _progress_log() -> Iterator[Callable[[Progress], None]]:
    """For a job whose output goes to a file: a line now and then."""
    from copb.runs.summary import describe_usage

    due_s = time.monotonic() + _LOG_INTERVAL_S

    def show(now: Progress) -> None:
        nonlocal due_s
        if time.monotonic() >= due_s:
            due_s = time.monotonic() + _LOG_INTERVAL_S
            line = f"{now.residents_done:,} of {now.residents:,} residents done. {describe_usage(now.usage)}"
            print(line.strip(), file=sys.stderr)

    yield show
