"""Options of the conversation that plans a day."""

from dataclasses import dataclass
from pathlib import Path

from copb.errors import InputError
from copb.options import option

FAILED_PLAN_ID = "failed"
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
        if not isinstance(self.reuse, int) or self.reuse < 1:
            raise InputError(f"--reuse must be a whole number of at least 1, not {self.reuse!r}")
        if self.workflow not in WORKFLOW_NAMES:
            raise InputError(f"--workflow {self.workflow!r} is not one of {', '.join(WORKFLOW_NAMES)}")
        if self.prompts is not None and not Path(self.prompts).is_dir():
            raise InputError(f"--prompts {self.prompts} is not a folder")
