"""Score a run, or any tool's stays, against real days."""

import argparse
import json


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("generated", metavar="RUN", help="a run folder, or a file of generated stays")
    parser.add_argument("real_stays", metavar="REAL_STAYS", help="a file of real stays")
    parser.add_argument(
        "--population", metavar="FILE", help="the real people's survey weights and employment, by person_id"
    )
    parser.add_argument(
        "--run-population", metavar="FILE", help="the same for the generated people, if they are others"
    )
    parser.add_argument("--timezone", metavar="NAME", help="the local time zone, for stays written in UTC")
    parser.add_argument("--city", metavar="FILE", help="places, to infer intentions for stays that have none")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")


def run(args: argparse.Namespace) -> None:
    from copb.evaluation.evaluate import evaluate

    evaluation = evaluate(
        args.generated,
        args.real_stays,
        population=args.population,
        run_population=args.run_population,
        city=args.city,
        timezone=args.timezone,
    )
    print(json.dumps(evaluation.to_dict(), indent=2) if args.json else evaluation)
