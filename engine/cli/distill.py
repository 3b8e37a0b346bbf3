"""copb distill"""

import argparse
import sys
from collections import Counter
from pathlib import Path

from copb.cli.flags import add_flags, options_from
from copb.distillation.options import TuningOptions
from copb.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    stages = parser.add_subparsers(title="stages", metavar="STAGE", required=True)

    dataset = stages.add_parser("dataset", help="turn journals into a chat-format fine-tuning set")
    dataset.set_defaults(stage=_dataset)
    dataset.add_argument(
        "sources", nargs="+", metavar="RUN", help="a run made with --llm, or 'teacher' for the shipped set"
    )
    dataset.add_argument("--out", required=True, metavar="DIR", help="a new folder for the set")
    dataset.add_argument(
        "--validation-share",
        type=float,
        default=0.1,
        metavar="SHARE",
        help="personas held out (default: 0.1)",
    )
    dataset.add_argument("--all", action="store_true", help="keep every answer, and do not balance questions")
    dataset.add_argument("--seed", type=int, default=0, metavar="N", help="seeds the split (default: 0)")

    tune = stages.add_parser("tune", help="fine-tune a Hugging Face chat model on such a set, with LoRA")
    tune.set_defaults(stage=_tune)
    tune.add_argument("dataset", metavar="DATASET", help="a folder from `copb distill dataset`")
    tune.add_argument("--model", required=True, metavar="NAME", help="a Hugging Face name or a local folder")
    tune.add_argument("--out", required=True, metavar="DIR", help="a new folder for the result")
    add_flags(tune, TuningOptions)

    compact = stages.add_parser("compact", help="fit the compact planner to a run's plans")
    compact.set_defaults(stage=_compact)
    compact.add_argument("source", metavar="RUN", help="a run folder, or 'teacher'")
    compact.add_argument("--out", required=True, metavar="FILE", help="a new file, to pass as --calibration")
    compact.add_argument("--calibration", metavar="FILE", help="distances and homes (default: built-in)")
    compact.add_argument("--intentions", metavar="FILE", help="the run's own intentions, if it has any")


def run(args: argparse.Namespace) -> None:
    args.stage(args)


def _dataset(args: argparse.Namespace) -> None:
    from copb.distillation.dataset import TRAIN_FILE, VALIDATION_FILE, write_dataset

    written = write_dataset(
        args.sources, args.out, validation_share=args.validation_share, balanced=not args.all, seed=args.seed
    )
    for name, counts in ((TRAIN_FILE, written.train), (VALIDATION_FILE, written.validation)):
        print(f"{Path(args.out, name)}: {counts.total():,} examples ({_listed(counts)})")


def _tune(args: argparse.Namespace) -> None:
    options = TuningOptions(**options_from(args, TuningOptions))

    from copb.distillation.tuning import fine_tune

    def show(step: int, steps: int, loss: float) -> None:
        print(f"step {step} of {steps}: loss {loss:.3f}", file=sys.stderr)

    tuned = fine_tune(args.dataset, args.model, args.out, options, show)
    print(f"Held-out loss: {tuned.loss_before:.3f} before, {tuned.loss_after:.3f} after {tuned.steps} steps.")
    print(f"Wrote {args.out}. Serve it, and run `copb generate --llm` against it with --no-examples.")


def _compact(args: argparse.Namespace) -> None:
    if Path(args.out).exists():
        raise InputError(f"--out {args.out} already exists; name a new file")

    from copb.calibration.model import load_calibration
    from copb.distillation.compact import fit_to_plans
    from copb.intentions import load_intentions

    calibration = fit_to_plans(
        args.source, load_calibration(args.calibration), load_intentions(args.intentions)
    )
    calibration.save(args.out)
    print(f"Wrote {args.out}: {calibration.note}")


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {form}" for form, count in sorted(counts.items()))
