"""Gets answers in rounds, through OpenAI-format batch files in one folder.

A request is counted against the caps when it is first written, and stays in the request files, under
the same id, until a result for it turns up in any other .jsonl file there.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from copb.errors import InputError, RunStopped
from copb.files import written_whole
from copb.llm.faults import BAD_REPLIES, AnswerPending, Cause, ConversationFailed, Fault
from copb.llm.ledger import Ledger
from copb.llm.replies import Reply, read_answer, read_reply
from copb.llm.request import Request

_MOST_ATTEMPTS = 8
_BAD_REPLIES_BEFORE_VARYING = 4
_MOST_REQUESTS_A_FILE = 50_000
_MOST_BYTES_A_FILE = 200_000_000
_LINE = b'{"custom_id":"%b","method":"POST","url":"/v1/chat/completions","body":%b}\n'


class _Result(msgspec.Struct):
    custom_id: str
    response: dict[str, Any] | None = None
    error: Any = None

    def reply(self) -> Reply | Fault:
        response = self.response or {}
        # vLLM may leave out the wrapper. An error with no response is a request that never ran.
        body = response.get("body", response if "choices" in response else None)
        status = response.get("status_code", 200 if body else 500)
        try:
            return read_reply("openai", status, {}, msgspec.json.encode(body or {"error": self.error}))
        except Fault as fault:
            return fault


class BatchAsker:
    def __init__(self, folder: Path, ledger: Ledger, shard: tuple[int, int]) -> None:
        self._folder = folder
        self._ledger = ledger
        self._shard_index = shard[0]
        self._pending: list[tuple[str, Request]] = []
        self._written_before = 0
        self._cap_message: str | None = None
        self._last_fault: Fault | None = None
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"--batch {folder}: cannot use it as a folder ({error.strerror})") from None
        self._listed: defaultdict[str | None, list[str]] = defaultdict(list)
        for batch_id, sent in ledger.open_batch_requests.items():
            self._listed[sent.question_id].append(batch_id)
        self._results: dict[str, Reply | Fault] = {}
        for result in self._read_results():
            # A request that expired in one batch may have been answered in a later one.
            is_wanted = result.custom_id in ledger.open_batch_requests
            if is_wanted and not isinstance(self._results.get(result.custom_id), Reply):
                self._results[result.custom_id] = result.reply()

    def ask(self, request: Request) -> Any:
        digest = self._digest(request, *request.body())
        bad_replies = 0
        for attempt in count():
            batch_id = f"{digest}-{attempt}"
            if batch_id in self._results:
                try:
                    return self._accept(request, batch_id)
                except Fault as fault:
                    cause, self._last_fault = fault.cause, fault
            elif batch_id in self._ledger.failed_batch_requests:
                cause = self._ledger.failed_batch_requests[batch_id]
            else:
                break
            # A batch that expired or was refused says nothing of the question, so it uses no attempt.
            bad_replies += cause in BAD_REPLIES or cause is Cause.REJECTED
            if bad_replies >= _MOST_ATTEMPTS:
                what = f"no usable answer in {bad_replies} rounds ({cause}), after which batches give it up"
                raise ConversationFailed(f"conversation {request.conversation_id} got {what}")
            if cause in BAD_REPLIES and bad_replies >= _BAD_REPLIES_BEFORE_VARYING:
                request.vary(was_truncated=cause is Cause.TRUNCATED)
        question_id = self._digest(request, request.template.form.system.encode(), request.question)
        # Another --reasoning-tokens, say, gives another id, but what the old request cost is not wasted.
        for other_id in self._listed.get(question_id, ()):
            if other_id in self._results:
                with suppress(Fault):
                    return self._accept(request, other_id)
        self._put_off(request, batch_id, question_id)
        raise AnswerPending(f"answers are awaited in {self._folder}")

    def finish_round(self) -> None:
        """Replaces this shard's request files. Raises RunStopped if the run needs another round."""
        try:
            paths = self._write_requests()
            on_disk = self._folder.glob(f"requests-{self._shard_index}-[0-9][0-9][0-9].jsonl")
            for stale in set(on_disk).difference(paths):
                stale.unlink()
        except OSError as error:
            raise RunStopped(f"cannot write to {self._folder}: {error.strerror}") from None
        if paths:
            raise RunStopped(self._instructions(paths))
        if self._cap_message:
            raise RunStopped(self._cap_message)

    def _digest(self, request: Request, *content: bytes) -> str:
        place = f"{self._shard_index}/{request.conversation_id}/{request.turn}/"
        return hashlib.blake2b(b"".join((place.encode(), *content)), digest_size=16).hexdigest()

    def _accept(self, request: Request, batch_id: str) -> Any:
        sent, reply = self._ledger.open_batch_requests.pop(batch_id), self._results.pop(batch_id)
        try:
            if isinstance(reply, Fault):
                raise reply
            answer, text = read_answer(request.template.form, reply)
        except Fault as fault:
            self._ledger.failed(sent, request, fault)
            raise
        self._ledger.answered(sent, request, reply.usage, text)
        return answer

    def _put_off(self, request: Request, batch_id: str, question_id: str) -> None:
        awaited = self._ledger.open_batch_requests
        if batch_id not in awaited:
            if not self._ledger.fits(request):
                self._cap_message = self._ledger.cap_message(request)
                return
            self._ledger.reserve(request, batch_id, question_id)
        self._written_before += any(
            name in awaited for name in (batch_id, *self._listed.get(question_id, ()))
        )
        self._pending.append((batch_id, request))

    def _read_results(self) -> Iterator[_Result]:
        for path in sorted(self._folder.glob("*.jsonl")):
            with path.open(encoding="utf-8-sig", errors="replace") as lines:
                for number, line in enumerate(lines, 1):
                    if not line.strip():
                        continue
                    try:
                        result = msgspec.json.decode(line, type=_Result)
                    except msgspec.MsgspecError as error:
                        if not line.endswith("\n"):  # a download that was cut short
                            break
                        raise InputError(f"{path}, line {number} is not a batch result: {error}") from None
                    if result.response is None and result.error is None:  # a file of requests
                        break
                    yield result

    def _write_requests(self) -> list[Path]:
        lines = (_LINE % (batch_id.encode(), b"".join(request.body())) for batch_id, request in self._pending)
        paths: list[Path] = []
        line = next(lines, None)
        while line is not None:
            paths.append(self._folder / f"requests-{self._shard_index}-{len(paths):03d}.jsonl")
            with written_whole(paths[-1]) as draft, draft.open("wb") as file:
                for _ in range(_MOST_REQUESTS_A_FILE):
                    file.write(line)
                    line = next(lines, None)
                    if line is None or file.tell() + len(line) > _MOST_BYTES_A_FILE:
                        break
        return paths

    def _instructions(self, paths: list[Path]) -> str:
        files = str(paths[0]) if len(paths) == 1 else f"{paths[0]} to {paths[-1].name}"
        text = (
            f"{len(self._pending):,} requests await answers in {files}. Run them as a batch, save the "
            f"results in {self._folder} under another name ending in .jsonl, and repeat this command."
        )
        if repeated := self._written_before:
            text += f" {repeated:,} were listed before: if their batch is still running, wait for it."
        if self._cap_message:
            text += " The cap leaves no room for more in this round."
        if self._last_fault:
            text += f" Some failed and are asked again ({self._last_fault})."
        return text
