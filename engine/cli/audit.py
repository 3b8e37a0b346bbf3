"""Check a run for copying its sample, leaking who was in it, and repeating itself."""

import argparse
import json


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="run folders, or files of generated stays")
    parser.add_argument("--sample", metavar="STAYS", help="the real stays that the runs were calibrated on")
    parser.add_argument(
        "--holdout",
        metavar="STAYS",
        help="stays of other people from the same source, for membership inference",
    )
    parser.add_argument(
        "--max-days",
        type=int,
        default=argparse.SUPPRESS,
        metavar="N",
        help="audit each run's first N person-days (default: 100000)",
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="for the attackers (default: 0)")
    parser.add_argument("--timezone", metavar="NAME", help="the local time zone, for stays written in UTC")
    parser.add_argument("--json", action="store_true", help="print JSON instead of sentences")


def run(args: argparse.Namespace) -> None:
    from copb.evaluation.audit import MAX_DAYS, audit

    result = audit(
        *args.runs,
        sample=args.sample,
        holdout=args.holdout,
        max_days=getattr(args, "max_days", MAX_DAYS),
        seed=args.seed,
        timezone=args.timezone,
    )
    print(json.dumps(result.to_dict(), indent=2) if args.json else result)
