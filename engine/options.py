"""Declares an option once, for both the command line and the library's keywords."""

from collections.abc import Callable
from dataclasses import field
from typing import Any


def option(
    default: Any,
    description: str,
    *,
    metavar: str | None = None,
    parse: Callable[[str], Any] = str,
    repeatable: bool = False,
    shapes_rows: bool = False,
) -> Any:
    """A dataclass field that is also a flag. A default of False makes it a switch.

    `shapes_rows` marks an option that changes the result, so a run cannot resume under another value.
    Fields declared without `option` are for the library alone.
    """
    return field(
        default=default,
        metadata={
            "description": description,
            "metavar": metavar,
            "parse": parse,
            "repeatable": repeatable,
            "shapes_rows": shapes_rows,
        },
    )
