"""SmolLM2-135M before and after fine-tuning on the teacher set: held-out loss, and plausible days.

Each model plans days through llama-server (see .ci/llama-server.sh): the original with the worked examples,
the tuned one without. Finished stages in --out are kept, so the same command carries on.
"""

import os
import shutil
import subprocess
import sys
from itertools import groupby
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download

import copb
from bench.timing import COPB, argument_parser, print_table

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SERVE = Path(__file__).parents[1] / ".ci" / "llama-server.sh"
HOUR_S = 3600
LONGEST_H = {
    "work": 13,
    "eat": 4,
    "shop": 4,
    "medical": 8,
    "errands": 8,
    "sports": 8,
    "leisure": 10,
    "excursion": 12,
}
AT_HOME = ("sleep", "home")


def is_plausible(steps: list[dict[str, Any]], employment: str) -> bool:
    """Judges what the model chose. Steps that the engine added have no reason, and earn it nothing."""
    first, *later = (step for step in steps if step["reason"] is not None)
    outings = [step for step in later if step["intention"] not in AT_HOME]
    return (
        first["intention"] == "sleep"
        and 4 * HOUR_S <= first["duration_s"] <= 12 * HOUR_S
        and bool(later)
        and later[-1]["intention"] in AT_HOME
        and all(step["duration_s"] <= LONGEST_H[step["intention"]] * HOUR_S for step in outings)
        and not any(
            s["intention"] == "sleep" and s["start_s"] < 19 * HOUR_S and s["duration_s"] > 3 * HOUR_S
            for s in later
        )
        and (employment in ("employed", "student") or all(step["intention"] != "work" for step in outings))
    )


def judged(folder: Path) -> tuple[int, int, int]:
    """A run's days, its plausible days, and those of them with a trip."""
    run = copb.Run.open(folder)
    employment = {person["person_id"]: person["employment"] for person in run.table("people").to_pylist()}
    days = [
        list(steps) for _, steps in groupby(run.table("plans").to_pylist(), lambda step: step["person_id"])
    ]
    good = [steps for steps in days if is_plausible(steps, employment[steps[0]["person_id"]])]
    return len(days), len(good), sum(any(s["intention"] not in AT_HOME for s in steps) for steps in good)


def tune(source: str, out: Path, steps: int | None) -> None:
    if not (out / "set").exists():
        subprocess.run([COPB, "distill", "dataset", source, "--out", out / "set"], check=True)
    if not (out / "tuned").exists():
        command = [COPB, "distill", "tune", out / "set", "--model", MODEL, "--merge", "--out", out / "tuned"]
        command += [
            "--epochs",
            "1",
            "--learning-rate",
            "1e-3",
            *(["--max-steps", str(steps)] if steps else []),
        ]
        (out / "loss.txt").write_bytes(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    print((out / "loss.txt").read_text().splitlines()[0])


def convertible(out: Path) -> Path:
    """The tuned weights beside the original's settings, whose older form the converter reads."""
    folder = out / "convertible"
    shutil.copytree(
        snapshot_download(MODEL, allow_patterns="*.json"),
        folder,
        ignore=shutil.ignore_patterns("*.safetensors"),
        dirs_exist_ok=True,
    )
    shutil.copyfile(out / "tuned" / "model.safetensors", folder / "model.safetensors")
    return folder


def plan_days(model: str | Path, out: Path, days: int, *flags: str) -> None:
    generate = [
        COPB,
        "generate",
        "--people",
        str(days),
        "--reuse",
        "1",
        "--llm",
        "smollm2",
        "--out",
        out,
        *flags,
    ]
    with_url = ["sh", "-c", '"$@" --concurrency 2 --base-url "$COPB_TEST_LLAMA_URL"', "sh"]
    environment = os.environ | {"COPB_LLAMA_MODEL": str(model)}
    subprocess.run([SERVE, *with_url, *generate], env=environment, check=True, stdout=sys.stderr)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "--out", type=Path, required=True, help="a folder for the set, the model and the runs"
    )
    parser.add_argument("--source", default="teacher", help="a run to learn from (default: teacher)")
    parser.add_argument("--steps", type=int, help="stop after this many updates of 8 examples")
    parser.add_argument("--days", type=int, default=30, help="days that each model plans (default: 30)")
    args = parser.parse_args()
    steps, days = (1, 1) if args.quick else (args.steps, args.days)
    tune(args.source, args.out, steps)
    plan_days(MODEL, args.out / "before", days)
    plan_days(convertible(args.out), args.out / "after", days, "--no-examples")
    print_table(
        ("model", "days", "plausible", "plausible and with a trip"),
        ((name, *judged(args.out / name)) for name in ("before", "after")),
    )


if __name__ == "__main__":
    main()
