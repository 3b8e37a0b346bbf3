"""Options of the conversation that plans a day."""

from dataclasses import dataclass
from pathlib import Path

from copb.errors import InputError
from copb.options import option

FAILED_PLAN_ID = "failed"
_LARGEST_COUNT = 1_000_000_000
WORKFLOW_NAMES = (
    "copb",
    "paper",
    "no-attitude",
    "no-norms",
    "no-control",
    "single",
    "cot",
    "tot",
    "vanilla",
    "no-gravity",
)


@dataclass(frozen=True, kw_only=True)
class ConversationOptions:
    reuse: int = option(
        20,
        "residents of one persona who share each of the model's plans",
        metavar="K",
        parse=int,
        shapes_rows=True,
    )
    personas: int | None = option(
        None,
        "describe residents by up to about N personas (default: as many as cost little, 12 to 2,000)",
        metavar="N",
        parse=int,
        shapes_rows=True,
    )
    workflow: str = option(
        "copb", f"how the model is questioned: {', '.join(WORKFLOW_NAMES)}", metavar="NAME", shapes_rows=True
    )
    prompts: str | Path | None = option(
        None, "a folder whose files replace the built-in prompts of the same name", metavar="DIR"
    )
    no_examples: bool = option(
        False, "leave the worked examples out of the prompts, for a fine-tuned model", shapes_rows=True
    )
    allow_failed: bool = option(
        False,
        f"finish despite failed conversations: their days are spent at home, as plan {FAILED_PLAN_ID!r}",
    )

    def check_conversation_options(self) -> None:
        personas = 1 if self.personas is None else self.personas
        for flag, count in (("--reuse", self.reuse), ("--personas", personas)):
            if not (isinstance(count, int) and 1 <= count <= _LARGEST_COUNT):
                raise InputError(f"{flag} must be a whole number from 1 to {_LARGEST_COUNT:,}, not {count!r}")
        if self.workflow not in WORKFLOW_NAMES:
            raise InputError(f"--workflow {self.workflow!r} is not one of {', '.join(WORKFLOW_NAMES)}")
        if self.prompts is not None and not Path(self.prompts).is_dir():
            raise InputError(f"--prompts {self.prompts} is not a folder")
