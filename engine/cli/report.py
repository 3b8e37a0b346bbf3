"""Write a run's report: one HTML page that opens offline."""

import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", help="a run folder")
    parser.add_argument("real_stays", nargs="?", metavar="REAL_STAYS", help="real stays to compare it with")
    parser.add_argument(
        "--population", metavar="FILE", help="the real people's survey weights and employment, by person_id"
    )
    parser.add_argument("--timezone", metavar="NAME", help="the local time zone, for stays written in UTC")
    parser.add_argument("--out", metavar="FILE", help="where to write the page (default: RUN/report.html)")


def run(args: argparse.Namespace) -> None:
    from copb.evaluation.report.page import report

    print(
        report(args.folder, args.real_stays, population=args.population, out=args.out, timezone=args.timezone)
    )
