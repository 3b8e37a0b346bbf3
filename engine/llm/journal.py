"""The append-only record of what was sent and what came back: JSON lines, one file a shard."""

import gzip
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from copb.errors import InputError, RunStopped
from copb.llm.conversation import Form, Question
from copb.llm.faults import Cause, Usage

FORMAT_VERSION = 1


class Header(msgspec.Struct, tag="journal"):
    format: int


class FormText(msgspec.Struct, tag="form"):
    id: int
    name: str
    system: str


class Sent(msgspec.Struct, tag="sent", omit_defaults=True, gc=False):
    """The most that a request can use. It counts as spent until an outcome with a usage replaces it."""

    request: int
    input_tokens: int
    output_tokens: int
    usd: float = 0.0
    batch_id: str | None = None
    question_id: str | None = None
    """In a batch: the same for one question, whatever settings shaped its request."""


class Answered(msgspec.Struct, tag="answered", gc=False):
    request: int
    usage: Usage | None
    usd: float
    conversation: str
    turn: int
    form: int
    question: str
    reply: str


class Failed(msgspec.Struct, tag="failed", omit_defaults=True, gc=False):
    request: int
    usage: Usage | None
    usd: float
    cause: Cause
    conversation: str | None = None


Record = Header | FormText | Sent | Answered | Failed

_decode = msgspec.json.Decoder(Record).decode
_encode = msgspec.json.Encoder().encode


class Exchange(NamedTuple):
    conversation_id: str
    turn: int
    form: str
    system: str
    question: str
    reply: str


class Journal:
    """With no path, nothing is kept."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._file = None
        self._size = 0
        self._form_ids: dict[tuple[str, str], int] = {}
        # Offsets and not texts, so that resuming a long run takes little memory.
        self._offsets: dict[str, list[int]] = {}
        if path is not None:
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                self._file = path.open("a+b", buffering=0)
            except OSError as error:
                raise self._cannot_write(error) from None

    def load(self) -> Iterator[Sent | Answered | Failed]:
        """Yields what earlier attempts spent. Must be read to the end before anything is appended."""
        if self._path is None or self._file is None:
            return
        with self._path.open("rb") as lines:
            for record, length in _records(self._path, lines):
                if isinstance(record, FormText):
                    self._form_ids[record.name, record.system] = record.id
                elif not isinstance(record, Header):
                    if isinstance(record, Answered):
                        self._offsets.setdefault(record.conversation, [])[record.turn :] = [self._size]
                    yield record
                self._size += length
        self._file.truncate(self._size)  # drops a line torn by a kill
        if not self._size:
            self.append(Header(FORMAT_VERSION))

    def append(self, record: Record) -> None:
        """Unbuffered: once this returns, the record survives the death of the process."""
        if self._file is None:
            return
        line = _encode(record) + b"\n"
        try:
            written = self._file.write(line)
            while written < len(line):
                written += self._file.write(line[written:])
        except OSError as error:
            with suppress(OSError):
                self._file.truncate(self._size)
            raise self._cannot_write(error) from None
        self._size += written

    def form_id(self, form: Form) -> int:
        key = form.name, form.system
        if key not in self._form_ids:
            self.append(FormText(len(self._form_ids), *key))
            self._form_ids[key] = len(self._form_ids)
        return self._form_ids[key]

    def take_answers(self, conversation_id: str) -> list[Answered]:
        """What earlier attempts were told in this conversation, in order."""
        offsets = self._offsets.pop(conversation_id, None)
        return [self._answer_at(offset) for offset in offsets] if offsets else []

    def is_answer_to(self, answered: Answered, question: Question) -> bool:
        form_id = self._form_ids.get((question.form.name, question.form.system))
        return answered.form == form_id and answered.question == question.text

    def sync(self) -> None:
        """Makes the journal survive a loss of power too."""
        if self._file is not None:
            with suppress(OSError):  # some file systems cannot; a full disk shows in `append`
                os.fsync(self._file.fileno())

    def close(self) -> None:
        self.sync()
        if self._file is not None:
            self._file.close()

    def _answer_at(self, offset: int) -> Answered:
        assert self._file is not None
        self._file.seek(offset)
        line = b""
        while b"\n" not in line and (more := self._file.read(4096)):
            line += more
        return msgspec.json.decode(line.partition(b"\n")[0], type=Answered)

    def _cannot_write(self, error: OSError) -> RunStopped:
        return RunStopped(
            f"cannot write {self._path}: {error.strerror}. Once that is mended, the same command carries on."
        )


def read_journal(folder: Path) -> Iterator[Exchange]:
    """Every usable answer in a folder of journals, which may be gzipped."""
    for path in sorted([*folder.glob("*.jsonl"), *folder.glob("*.jsonl.gz")]):
        forms: dict[int, FormText] = {}
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as lines:
            for record, _ in _records(path, lines):
                if isinstance(record, FormText):
                    forms[record.id] = record
                elif isinstance(record, Answered):
                    form = forms[record.form]
                    yield Exchange(
                        record.conversation,
                        record.turn,
                        form.name,
                        form.system,
                        record.question,
                        record.reply,
                    )


def _records(path: Path, lines: Iterable[bytes]) -> Iterator[tuple[Any, int]]:
    for number, line in enumerate(lines, 1):
        if not line.endswith(b"\n"):
            return
        try:
            record = _decode(line)
        except (msgspec.MsgspecError, UnicodeDecodeError) as error:
            raise InputError(
                f"{path}, line {number} is damaged ({error}); delete that line to go on"
            ) from None
        if isinstance(record, Header) and record.format > FORMAT_VERSION:
            raise InputError(f"{path} has journal format {record.format}, which needs a newer copb")
        yield record, len(line)
