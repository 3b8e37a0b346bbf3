"""Tokens for each plan and each trajectory, by workflow.

A scripted model gives every workflow the same days, with replies of a typical length. Messages and replies
are counted with tiktoken's o200k_base, which needs the network once or TIKTOKEN_CACHE_DIR.
"""

import json
import tempfile
from collections import Counter
from functools import cache
from typing import Any

import tiktoken

import copb
from bench.timing import argument_parser, print_table
from tests.llm.server import schema_of
from tests.planning.stand_in import ordinary_answer

CASES = (("copb", 20), ("paper", 20), ("copb", 1), ("paper", 1), ("no-gravity", 1))


@cache
def tokens_in(text: str) -> int:
    return len(tiktoken.get_encoding("o200k_base").encode_ordinary(text))


def measure(workflow: str, reuse: int, people: int) -> Counter[str]:
    used: Counter[str] = Counter()

    async def complete(request: dict[str, Any]) -> str:
        reply: str = ordinary_answer(request)
        used["requests"] += 1
        used["tokens"] += tokens_in(reply) + sum(tokens_in(each["content"]) for each in request["messages"])
        used["schemas"] += tokens_in(json.dumps(schema_of(request), separators=(",", ":")))
        return reply

    with tempfile.TemporaryDirectory() as out:
        run = copb.generate(
            people=people, llm="scripted", complete=complete, workflow=workflow, reuse=reuse, out=out
        )
        used["plans"] = run.manifest["usage"]["plans"]
    return used


def main() -> None:
    people = 100 if argument_parser(__doc__).parse_args().quick else 2000
    used = {case: measure(*case, people) for case in CASES}
    baseline = used["no-gravity", 1]["tokens"]
    print_table(
        (
            "workflow",
            "reuse",
            "plans",
            "requests a plan",
            "tokens a plan",
            "a trajectory",
            "% saved on no-gravity",
        ),
        (
            (
                *case,
                each["plans"],
                each["requests"] / each["plans"],
                each["tokens"] / each["plans"],
                each["tokens"] / people,
                100 * (1 - each["tokens"] / baseline),
            )
            for case, each in used.items()
        ),
    )
    pairs = {reuse: (used["paper", reuse], used["copb", reuse]) for reuse in (20, 1)}
    print_table(
        ("reuse", "paper / copb, tokens a plan", "the same if schemas are billed as text"),
        (
            (reuse, a["tokens"] / b["tokens"], (a["tokens"] + a["schemas"]) / (b["tokens"] + b["schemas"]))
            for reuse, (a, b) in pairs.items()
        ),
    )


if __name__ == "__main__":
    main()
