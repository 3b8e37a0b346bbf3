"""copb compare: the paper's Table 1, for a set of workflows on the same people."""

import argparse
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from copb.cli.flags import add_city_flags, add_flags, options_from
from copb.errors import InputError, RunStopped
from copb.llm.options import LlmOptions
from copb.planning.options import WORKFLOW_NAMES, ConversationOptions
from copb.runs.settings import RunOptions, Settings

TABLE_1 = "vanilla,single,cot,tot,copb"
BASELINE = "compact"
Row = dict[str, Any]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("real_stays", metavar="REAL_STAYS", help="a file of real stays to score against")
    parser.add_argument(
        "--real-population", metavar="FILE", help="the real people's survey weights and employment"
    )
    parser.add_argument(
        "--workflows", default=TABLE_1, metavar="A,B", help=f"which to run, or 'all' (default: {TABLE_1})"
    )
    parser.add_argument(
        "--out", default="comparison", metavar="DIR", help="holds a run for each (default: comparison)"
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.add_argument("--dry-run", action="store_true", help="estimate each workflow's cost, and stop")
    add_flags(parser, RunOptions, skip=("out", "plans", "shard", "ray"))
    add_city_flags(parser)
    add_flags(parser.add_argument_group("the model; caps cover all workflows"), LlmOptions, skip=("batch",))
    add_flags(parser.add_argument_group("the conversation"), ConversationOptions, skip=("workflow",))


def run(args: argparse.Namespace) -> None:
    options = options_from(args, Settings)
    if not Settings(**options).llm:
        raise InputError("compare needs --llm MODEL")
    workflows = _chosen(args.workflows)

    from copb.llm.estimate import require_cap
    from copb.runs.generate import estimate

    def estimates() -> Iterator[str]:
        return (f"{name}: {estimate(**options, workflow=name)}" for name in workflows)

    if args.dry_run:
        print(*estimates(), sep="\n")
        return
    require_cap(Settings(**options), lambda: "; ".join(estimates()))
    # The free baseline comes first, so that a fault in the real stays shows before anything is spent.
    rows = [_row(name, options, args) for name in (BASELINE, *workflows)]
    print(json.dumps(rows, indent=2) if args.json else _table(rows))


def _chosen(text: str) -> Sequence[str]:
    names = WORKFLOW_NAMES if text == "all" else tuple(dict.fromkeys(map(str.strip, text.split(","))))
    for name in names:
        if name not in WORKFLOW_NAMES:
            raise InputError(f"--workflows: {name!r} is not one of {', '.join(WORKFLOW_NAMES)}")
    return names


def _row(name: str, options: Mapping[str, Any], args: argparse.Namespace) -> Row:
    from copb.evaluation.evaluate import evaluate
    from copb.runs.generate import generate

    print(f"Running {name}", file=sys.stderr)
    out = Path(args.out, name)
    if name == BASELINE:
        of_models = {field.name for group in (LlmOptions, ConversationOptions) for field in fields(group)}
        own = {key: value for key, value in options.items() if key not in of_models}
    else:
        own = {**options, **_caps_left(options, out), "workflow": name}
    finished = generate(**own | {"out": out})
    usage = finished.manifest["usage"]
    scores = evaluate(finished, args.real_stays, population=args.real_population).scores
    return {"workflow": name, **scores, "requests": usage.get("requests", 0), **_spent(usage)}


def _spent(usage: Mapping[str, Any]) -> Row:
    tokens = usage.get("input_tokens", 0) + usage.get("output_tokens", 0)
    return {"tokens": tokens, "cost_usd": usage.get("cost_usd", 0.0)}


def _caps_left(options: Mapping[str, Any], out: Path) -> dict[str, float]:
    """Each cap, less what the other workflows in the comparison's folder have spent."""
    from copb.runs.folder import MANIFEST, read_manifest

    folders = [out.with_name(name) for name in WORKFLOW_NAMES if name != out.name]
    spent = [_spent(read_manifest(folder)["usage"]) for folder in folders if (folder / MANIFEST).exists()]
    left = {}
    for cap, measure in (("token_budget", "tokens"), ("max_cost", "cost_usd")):
        if cap in options:
            left[cap] = options[cap] - sum(each[measure] for each in spent)
            if left[cap] <= 0:
                raise RunStopped(
                    f"--{cap.replace('_', '-')} is spent; raise it, and the same command carries on"
                )
    return left


def _table(rows: Sequence[Row]) -> str:
    from copb.evaluation.metrics import PAPER_METRICS

    formats = {name: ".2e" if name == "odSim" else ".3f" for name in PAPER_METRICS}
    formats = {"workflow": "", **formats, "requests": ",", "tokens": ",", "cost_usd": ",.4f"}
    columns = [name for name in formats if any(name in row for row in rows)]
    cells = [columns, *([format(row[c], formats[c]) if c in row else "" for c in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]) for line in cells
    )
