"""Fit habits, trip lengths, travel times and homes to a sample of real days."""

import argparse

from copb.cli.flags import add_city_flags, city_options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "stays", metavar="STAYS", help="real stays: person_id, start, end, and what else is known"
    )
    parser.add_argument(
        "--city", metavar="FILE", help="the places of the city that the stays were recorded in"
    )
    parser.add_argument("--population", metavar="FILE", help="profiles, weights and homes, by person_id")
    parser.add_argument("--out", metavar="FILE", required=True, help="where to write the calibration (JSON)")
    parser.add_argument(
        "--timezone", metavar="NAME", help="the city's zone, for stays whose times are in UTC"
    )
    parser.add_argument(
        "--detour-factor",
        type=float,
        default=argparse.SUPPRESS,
        metavar="X",
        help="route over straight-line length, for stays with trip_km and no coordinates (default: 1.3)",
    )
    add_city_flags(parser)


def run(args: argparse.Namespace) -> None:
    from copb.calibration.calibrate import calibrate

    names = ("city", "population", "out", "timezone", "detour_factor")
    options = {name: getattr(args, name) for name in names if name in args}
    print(calibrate(args.stays, **options, **city_options(args)).summary)
    print(f"Wrote {args.out}. Use it with: copb generate --calibration {args.out}")
