"""LoRA fine-tuning of a Hugging Face chat model, with the loss on the answers only."""

import random
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from copb.distillation.dataset import TRAIN_FILE, VALIDATION_FILE, Example, claim_folder, read_examples
from copb.distillation.options import TuningOptions
from copb.errors import CopbError, InputError
from copb.files import written_whole

try:
    import peft
    import torch
    import transformers
except ImportError as error:
    raise CopbError(f"fine-tuning needs {error.name}: install copb with its `distill` extra") from None

_NO_LOSS = -100
_WARM_UP_SHARE = 0.05
_EXAMPLES_A_PASS = 4
"""On a CPU, where even a 135M model holds over 1 GB of activations for each."""


class Tokens(NamedTuple):
    prompt: list[int]
    answer: list[int]


class Tuned(NamedTuple):
    steps: int
    loss_before: float
    """Mean cross-entropy of the validation set's answer tokens, in nats."""
    loss_after: float


def fine_tune(
    dataset: str | Path,
    model_name: str,
    out: str | Path,
    options: TuningOptions,
    progress: Callable[[int, int, float], None] | None = None,
) -> Tuned:
    """Trains on a folder from `write_dataset`. `progress` gets the step, the total and the loss."""
    claim_folder(Path(out))
    sides = [read_examples(Path(dataset) / name) for name in (TRAIN_FILE, VALIDATION_FILE)]
    tokenizer, base = _load(model_name)
    train, validation = ([tokenise(tokenizer, example) for example in side] for side in sides)
    batches = list(islice(_batches(train, options), options.max_steps))

    with torch.random.fork_rng():
        torch.manual_seed(options.seed)
        lora = peft.LoraConfig(
            task_type="CAUSAL_LM", r=options.rank, lora_alpha=2 * options.rank, target_modules="all-linear"
        )
        model = peft.get_peft_model(base, lora)
        loss_before = held_out_loss(model, validation)
        for step, loss in enumerate(_train(model, batches, options.learning_rate), start=1):
            if progress:
                progress(step, len(batches), loss)
    loss_after = held_out_loss(model, validation)

    with written_whole(Path(out)) as folder:
        (model.merge_and_unload().to(torch.bfloat16) if options.merge else model).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    return Tuned(len(batches), loss_before, loss_after)


def tokenise(tokenizer: Any, example: Example) -> Tokens:
    """The prompt as a server would render it, and the answer with the mark that ends a turn."""
    messages = msgspec.to_builtins(example.messages)
    prompt = tokenizer.apply_chat_template(messages[:-1], tokenize=False, add_generation_prompt=True)
    whole = tokenizer.apply_chat_template(messages, tokenize=False)
    answer = whole[_shared_length([prompt, whole]) :]
    return Tokens(*(tokenizer.encode(text, add_special_tokens=False) for text in (prompt, answer)))


def answer_loss(model: Any, examples: Sequence[Tokens]) -> Any:
    """The summed loss of the answers. What the prompts share goes through the model once."""
    shared = _shared_length([each.prompt[:-1] for each in examples]) if len(examples) > 1 else 0
    rests = [each.prompt[shared:] + each.answer for each in examples]
    labels = [[_NO_LOSS] * (len(each.prompt) - shared) + each.answer for each in examples]
    cache = None
    if shared:
        opening = _padded([examples[0].prompt[:shared]], 0, model.device)
        cache = model(input_ids=opening, use_cache=True, logits_to_keep=1).cache
        cache.reorder_cache(torch.zeros(len(examples), dtype=torch.long, device=model.device))
    targets = _padded(labels, _NO_LOSS, model.device)[
        :, min(len(each.prompt) for each in examples) - shared :
    ]
    logits = model(
        input_ids=_padded(rests, 0, model.device)[:, :-1],
        cache=cache,
        use_cache=bool(shared),
        logits_to_keep=targets.shape[1],
    ).logits[:, -targets.shape[1] :]
    return torch.nn.functional.cross_entropy(logits.flatten(0, 1).float(), targets.flatten(), reduction="sum")


def held_out_loss(model: Any, examples: Sequence[Tokens]) -> float:
    model.eval()
    with torch.no_grad():
        total = sum(float(answer_loss(model, part)) for part in _passes(model, examples))
    return total / sum(len(each.answer) for each in examples)


def _load(model_name: str) -> tuple[Any, Any]:
    on_gpu = torch.cuda.is_available()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(model_name)
        if not tokenizer.chat_template:
            raise ValueError("it has no chat template; name the instruct version")
        model = transformers.AutoModelForCausalLM.from_pretrained(
            model_name,
            dtype=torch.bfloat16 if on_gpu else torch.float32,
            device_map="cuda" if on_gpu else "cpu",
        )
    except (OSError, ValueError) as error:
        raise InputError(f"--model {model_name}: {str(error).splitlines()[0]}") from None
    if on_gpu:
        model.activation_checkpointing_enable({"use_reentrant": False})
    return tokenizer, model


def _batches(examples: Sequence[Tokens], options: TuningOptions) -> Iterator[Sequence[Tokens]]:
    chance = random.Random(options.seed)
    for _ in range(options.epochs):
        order = chance.sample(examples, len(examples))
        for start in range(0, len(order), options.batch_size):
            yield order[start : start + options.batch_size]


def _passes(model: Any, examples: Sequence[Tokens]) -> Iterator[Sequence[Tokens]]:
    """The examples in groups that go through the model together, with those of one task side by side."""
    # Checkpointing, which lets an 8B model fit one GPU, cannot share a prompt between examples.
    size = 1 if model.is_activation_checkpointing else _EXAMPLES_A_PASS
    ordered = sorted(examples)
    for start in range(0, len(ordered), size):
        yield ordered[start : start + size]


def _train(model: Any, batches: Sequence[Sequence[Tokens]], learning_rate: float) -> Iterator[float]:
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimiser = torch.optim.AdamW(weights, lr=learning_rate, weight_decay=0.0)
    warm_up = int(_WARM_UP_SHARE * len(batches))
    schedule = transformers.get_linear_schedule_with_warmup(optimiser, warm_up, len(batches))
    model.train()
    for batch in batches:
        answer_tokens = sum(len(each.answer) for each in batch)
        total = 0.0
        for part in _passes(model, batch):
            loss = answer_loss(model, part) / answer_tokens
            loss.backward()
            total += loss.item()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
        yield total


def _shared_length(rows: Sequence[Sequence[object]]) -> int:
    return sum(1 for _ in takewhile(lambda column: len(set(column)) == 1, zip(*rows, strict=False)))


def _padded(rows: Sequence[list[int]], filler: int, device: Any) -> Any:
    # Padding comes last, where a causal model cannot see it, so no mask is needed.
    width = max(map(len, rows))
    return torch.tensor([row + [filler] * (width - len(row)) for row in rows], device=device)
