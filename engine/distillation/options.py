"""Options of fine-tuning. The defaults suit an 8B model on one GPU."""

from dataclasses import dataclass

from copb.errors import InputError
from copb.options import option


@dataclass(frozen=True, kw_only=True)
class TuningOptions:
    epochs: int = option(2, "passes over the training set", metavar="N", parse=int)
    max_steps: int | None = option(None, "stop after this many updates", metavar="N", parse=int)
    batch_size: int = option(8, "examples in each update", metavar="N", parse=int)
    learning_rate: float = option(2e-4, "the peak learning rate", metavar="RATE", parse=float)
    rank: int = option(16, "the rank of the LoRA matrices", metavar="N", parse=int)
    merge: bool = option(False, "write a whole model with the adapter merged in, not the adapter alone")
    seed: int = option(0, "seeds the adapter and the order of examples", metavar="N", parse=int)

    def __post_init__(self) -> None:
        for name in ("epochs", "max_steps", "batch_size", "learning_rate", "rank"):
            value = getattr(self, name)
            if value is not None and not 0 < value < float("inf"):
                raise InputError(f"--{name.replace('_', '-')} must be more than 0, not {value}")
