"""`copb inspect FILE`."""

import argparse

from copb.cli.flags import add_city_flags, city_options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("city", metavar="FILE", help="a city's file, or a folder of its parts")
    add_city_flags(parser)


def run(args: argparse.Namespace) -> None:
    from copb.places.inspection import inspect

    print(inspect(args.city, **city_options(args)))
