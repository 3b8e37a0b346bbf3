"""Turns journals into a fine-tuning set in the chat format that TRL, LLaMA-Factory and OpenAI accept."""

from collections import Counter
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

import msgspec

from copb.errors import InputError
from copb.files import written_whole
from copb.llm.journal import read_journal
from copb.planning.prompt_files import without_examples
from copb.runs.folder import JOURNAL, TEACHER, source_folder

TRAIN_FILE = "train.jsonl"
VALIDATION_FILE = "validation.jsonl"
_QUESTIONS_ANSWERED = {
    "attitude": 1,
    "routines": 1,
    "likelihood": 1,
    "decision": 1,
    "duration": 1,
    "step": 2,
}
"""Each form's weight in a balanced set. A `step` answers both likelihood and decision."""


class Message(msgspec.Struct):
    role: str
    content: str


class Example(msgspec.Struct):
    messages: list[Message]


class Written(NamedTuple):
    """Examples by form."""

    train: Counter[str]
    validation: Counter[str]


class _Answer(NamedTuple):
    persona: str
    form: str
    example: Example


def write_dataset(
    sources: Sequence[str | Path],
    out: str | Path,
    *,
    validation_share: float = 0.1,
    balanced: bool = True,
    seed: int = 0,
) -> Written:
    """Each source is a run folder, or "teacher" for the shipped set. No persona is on both sides."""
    if not 0 < validation_share < 1:
        raise InputError(f"--validation-share must lie between 0 and 1, not {validation_share}")
    out = Path(out)
    claim_folder(out)

    def shuffle_key(value: object) -> bytes:
        return blake2b(msgspec.json.encode([seed, value]), digest_size=16).digest()

    distinct = {shuffle_key(answer): answer for source in sources for answer in _answers(source)}
    answers = [distinct[key] for key in sorted(distinct)]
    personas = sorted({answer.persona for answer in answers}, key=shuffle_key)
    if len(personas) < 2:
        raise InputError("the journal holds one persona, and a split needs two: run more people")
    held_out = set(personas[: min(max(round(validation_share * len(personas)), 1), len(personas) - 1)])

    counts = []
    with written_whole(out) as folder:
        folder.mkdir()
        for name, is_held_out in ((TRAIN_FILE, False), (VALIDATION_FILE, True)):
            side = [answer for answer in answers if (answer.persona in held_out) == is_held_out]
            side = _balanced(side) if balanced else side
            (folder / name).write_bytes(msgspec.json.Encoder().encode_lines([each.example for each in side]))
            counts.append(Counter(answer.form for answer in side))
    return Written(*counts)


def read_examples(path: Path) -> list[Example]:
    try:
        examples = msgspec.json.Decoder(Example).decode_lines(path.read_bytes())
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"{path}: not a set from `copb distill dataset` ({error})") from None
    if not examples or any(
        len(each.messages) < 2 or each.messages[-1].role != "assistant" for each in examples
    ):
        raise InputError(
            f"{path}: it needs at least one example, and each must end with the assistant's answer"
        )
    return examples


def claim_folder(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"--out {out} already holds something; name a new folder")
    out.parent.mkdir(parents=True, exist_ok=True)


def _answers(source: str | Path) -> list[_Answer]:
    folder = source_folder(source) / JOURNAL
    answers = list(_read(folder)) if folder.is_dir() else []
    if not answers:
        raise InputError(
            f"{source} has no journalled answer to the questions of the copb or paper workflow; "
            f"name the folder of a run made with --llm, or {TEACHER!r}"
        )
    return answers


def _read(folder: Path) -> Iterator[_Answer]:
    systems: dict[str, Message] = {}
    for conversation_id, _, form, system, question, reply in read_journal(folder):
        if form in _QUESTIONS_ANSWERED:
            if system not in systems:
                systems[system] = Message("system", without_examples(system))
            # One layout for every answer, so that the student does not spend its tokens on indentation.
            answer = msgspec.json.format(reply, indent=0)
            example = Example([systems[system], Message("user", question), Message("assistant", answer)])
            yield _Answer(conversation_id.partition("-")[0], form, example)


def _balanced(answers: list[_Answer]) -> list[_Answer]:
    """Drops answers to the commoner questions until all have as many as the rarest."""
    counts = Counter(answer.form for answer in answers)
    each = min(-(-count // _QUESTIONS_ANSWERED[form]) for form, count in counts.items())
    taken: Counter[str] = Counter()
    kept = []
    for answer in answers:
        taken[answer.form] += 1
        if taken[answer.form] <= each * _QUESTIONS_ANSWERED[answer.form]:
            kept.append(answer)
    return kept
