"""Command-line flags made from the dataclasses that declare options."""

import argparse
from collections.abc import Collection
from dataclasses import fields
from typing import Any

from copb.runs.settings import CityOptions


def add_flags(parser: argparse._ActionsContainer, options: type, skip: Collection[str] = ()) -> None:
    for field in fields(options):
        if not field.metadata or field.name in skip:
            continue
        flag, about = "--" + field.name.replace("_", "-"), field.metadata["description"].replace("%", "%%")
        if field.default is False:
            parser.add_argument(flag, action="store_true", default=argparse.SUPPRESS, help=about)
            continue
        parser.add_argument(
            flag,
            action="append" if field.metadata["repeatable"] else "store",
            type=field.metadata["parse"],
            metavar=field.metadata["metavar"],
            default=argparse.SUPPRESS,
            help=about if field.default in (None, ()) else f"{about} (default: {field.default})",
        )


def options_from(args: argparse.Namespace, options: type) -> dict[str, Any]:
    """The options that the user gave, as keywords."""
    return {field.name: getattr(args, field.name) for field in fields(options) if hasattr(args, field.name)}


def add_city_flags(parser: argparse.ArgumentParser) -> None:
    add_flags(parser.add_argument_group("reading the city"), CityOptions)


def city_options(args: argparse.Namespace) -> dict[str, Any]:
    return options_from(args, CityOptions)
