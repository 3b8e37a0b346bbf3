"""Drives conversations: first from the journal, then from live servers or batch files."""

import asyncio
import sys
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from copb.errors import InputError
from copb.llm.batch import BatchAsker
from copb.llm.bodies import Template
from copb.llm.conversation import Conversation, Form, Question, Result
from copb.llm.destination import Destination
from copb.llm.estimate import require_cap
from copb.llm.faults import AnswerPending, ConversationFailed
from copb.llm.journal import Journal
from copb.llm.ledger import Ledger
from copb.llm.live import LiveAsker
from copb.llm.options import LlmOptions
from copb.llm.prices import FREE, find_price
from copb.llm.request import Request
from copb.llm.tokens import token_counter

_DEFAULT_CEILING = 2000
_MOST_SPARE_CONVERSATIONS = 500
_SPARE_DESCRIPTORS = 64
_SYNC_S = 5.0


class Scheduler:
    """An async context manager. Run each conversation id at most once in it.

    Leaving it, for whatever reason, lets answers in flight reach the journal. With batch files, leaving
    it writes the round's requests and raises RunStopped.
    """

    def __init__(
        self, options: LlmOptions, journal_folder: Path | None, shard: tuple[int, int] = (0, 1), seed: int = 0
    ) -> None:
        options.check_llm_options()
        if options.batch is not None and journal_folder is None:
            raise InputError("--batch needs a run folder (--out) to carry answers from round to round")
        self._options = options
        self._destination = Destination.of(options)
        self._journal_path = journal_folder and journal_folder / f"shard-{shard[0]}-of-{shard[1]}.jsonl"
        self._shard = shard
        self._seed = seed
        self._templates: dict[Form, Template] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._ledger: Ledger | None = None
        self._failed_conversations = 0
        self.notes: list[str] = []
        self._ceiling = self._fit_to_descriptors(options.concurrency or _DEFAULT_CEILING)
        self.conversations_wanted = self._ceiling + min(self._ceiling // 4, _MOST_SPARE_CONVERSATIONS) + 1
        """Enough open conversations to fill every slot while some wait to retry."""

    async def __aenter__(self) -> Self:
        options = self._options
        require_cap(options)
        price = await asyncio.to_thread(find_price, options, self._destination)
        if price is None:
            self.notes.append(f"The price of {options.llm} is not known, so its cost is not counted.")
        self._count_tokens = await asyncio.to_thread(token_counter, self._destination)
        self._journal = Journal(self._journal_path)
        try:
            self._ledger = Ledger(options, price or FREE, self._shard[1], self._journal)
            self._asker: BatchAsker | LiveAsker = (
                BatchAsker(Path(options.batch), self._ledger, self._shard)
                if options.batch is not None
                else LiveAsker(options, self._destination, self._ledger, self._shard[1], self._ceiling)
            )
        except BaseException:
            self._journal.close()
            raise
        self._tasks.add(asyncio.create_task(self._keep_synced()))
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            if isinstance(self._asker, LiveAsker):
                await self._asker.drain()
            elif error is None or isinstance(error, AnswerPending):
                self._asker.finish_round()
        finally:
            for task in self._tasks:
                task.cancel()
            try:
                await asyncio.wait(self._tasks)
                if isinstance(self._asker, LiveAsker):
                    await self._asker.close()
                self._note_surprises()
            finally:
                self._journal.close()

    async def run(self, conversation_id: str, conversation: Conversation[Result]) -> Result:
        """Raises ConversationFailed, AnswerPending (batch files) or RunStopped."""
        try:
            question, turn = self._replay(conversation_id, conversation)
            if isinstance(self._asker, BatchAsker):
                while True:
                    question = conversation.send(
                        self._asker.ask(self._request(question, conversation_id, turn))
                    )
                    turn += 1
            # In a task of its own, so that cancelling the caller does not throw away a paid answer.
            result: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
            task = asyncio.create_task(
                self._converse(self._asker, conversation_id, conversation, question, turn, result)
            )
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
            return await result
        except StopIteration as end:
            value: Result = end.value
            return value
        except ConversationFailed:
            self._failed_conversations += 1
            raise

    def usage(self) -> dict[str, float]:
        """Requests, tokens and cost, earlier attempts included. Every figure adds across shards."""
        spent = self._ledger.usage() if self._ledger else {}
        return spent | {"failed_conversations": self._failed_conversations}

    def _note_surprises(self) -> None:
        if isinstance(self._asker, LiveAsker):
            self.notes += [f"A server was left out: {reason}" for reason in self._asker.servers_left_out()]
        if self._ledger and self._ledger.overrun_tokens:
            self.notes.append(
                "The server ran past the limit on a reply's tokens, so a cap on the run is not certain to "
                "hold. Set --reasoning-tokens to the most that it may think."
            )

    def _replay(self, conversation_id: str, conversation: Conversation[Result]) -> tuple[Question, int]:
        """The first question that the journal cannot answer, and its turn."""
        question, turn = next(conversation), 0
        for answered in self._journal.take_answers(conversation_id):
            if not self._journal.is_answer_to(answered, question):
                break
            self._template(question.form).is_answered = True
            question, turn = conversation.send(question.form.parse(answered.reply)), turn + 1
        return question, turn

    async def _converse(
        self,
        asker: LiveAsker,
        conversation_id: str,
        conversation: Conversation[Result],
        question: Question,
        turn: int,
        result: asyncio.Future[Any],
    ) -> None:
        try:
            while not result.cancelled():
                question = conversation.send(await asker.ask(self._request(question, conversation_id, turn)))
                turn += 1
        except StopIteration as end:
            if not result.cancelled():
                result.set_result(end.value)
        except Exception as error:
            if not result.cancelled():
                result.set_exception(error)
        finally:
            result.cancel()  # does nothing unless this task was itself cancelled

    def _request(self, question: Question, conversation_id: str, turn: int) -> Request:
        return Request(self._template(question.form), question.text, conversation_id, turn, self._seed)

    def _template(self, form: Form) -> Template:
        if form not in self._templates:
            self._templates[form] = Template(form, self._options, self._destination, self._count_tokens)
        return self._templates[form]

    async def _keep_synced(self) -> None:
        while True:
            await asyncio.sleep(_SYNC_S)
            await asyncio.to_thread(self._journal.sync)

    def _fit_to_descriptors(self, concurrency: int) -> int:
        """Each request in flight holds a descriptor, and the limit is the host program's to raise."""
        if sys.platform == "win32" or self._options.complete or self._options.batch is not None:
            return concurrency
        import resource

        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        room = max(limit - _SPARE_DESCRIPTORS, limit // 4)
        if limit == resource.RLIM_INFINITY or concurrency <= room:
            return concurrency
        if self._options.concurrency:
            self.notes.append(
                f"Concurrency was held to {room:,} by a limit of {limit:,} open files: raise `ulimit -n`."
            )
        return room
