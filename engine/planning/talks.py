"""The conversations of one run that are under way: one for each plan, and those of each persona."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, TypeVar

from copb.errors import RunStopped
from copb.llm.conversation import Conversation, Form, Question
from copb.llm.faults import AnswerPending, ConversationFailed
from copb.llm.scheduler import Scheduler
from copb.planning.diary import Step
from copb.planning.workflows.workflow import Day, Workflow

Result = TypeVar("Result")
Plan = asyncio.Task[list[Step] | None]
"""None if its conversation, or its persona's, failed or awaits a batch."""
_FAILURES_BEFORE_GIVING_UP = 50


def ask_once(form: Form, text: str) -> Conversation[Mapping[str, str]]:
    answer: Mapping[str, str] = yield Question(form, text)
    return answer


class Talks:
    """`on_change` is called when there is room for more conversations, or when `stopped_by` is set."""

    def __init__(self, scheduler: Scheduler, workflow: Workflow, on_change: Callable[[], None]) -> None:
        self._scheduler = scheduler
        self._workflow = workflow
        self._on_change = on_change
        self._outlooks: dict[str, list[asyncio.Task[Mapping[str, str] | None]]] = {}
        self._running: set[asyncio.Task[Any]] = set()
        self.answered = 0
        self.failed = 0
        self.first_failure = ""
        self.awaits_batch = False
        self.stopped_by: Exception | None = None

    @property
    def has_room(self) -> bool:
        return len(self._running) < self._scheduler.conversations_wanted

    def plan(self, plan_id: str, persona_id: str, day: Day) -> Plan:
        if persona_id not in self._outlooks:
            profile = self._workflow.script.resident(day.facts)
            self._outlooks[persona_id] = [
                self._start(self._converse(f"{persona_id}-{form.name}", ask_once(form, profile)))
                for form in self._workflow.persona_forms
            ]
        return self._start(self._plan(plan_id, persona_id, day))

    async def cancel(self) -> None:
        for task in self._running:
            task.cancel()
        if self._running:
            await asyncio.wait(self._running)

    async def _plan(self, plan_id: str, persona_id: str, day: Day) -> list[Step] | None:
        facts = dict(day.facts)
        for outlook in self._outlooks[persona_id]:
            if (answer := await outlook) is None:
                return None
            facts.update(answer)
        return await self._converse(plan_id, self._workflow.plan(day._replace(facts=facts)))

    async def _converse(self, conversation_id: str, conversation: Conversation[Result]) -> Result | None:
        try:
            result = await self._scheduler.run(conversation_id, conversation)
        except AnswerPending:
            self.awaits_batch = True
        except ConversationFailed as failure:
            self.failed += 1
            self.first_failure = self.first_failure or str(failure)
            if self.failed > max(_FAILURES_BEFORE_GIVING_UP, self.answered):
                reason = f"most conversations fail ({self.failed:,} so far). The first: {self.first_failure}"
                self.stopped_by = self.stopped_by or RunStopped(reason)
        except Exception as error:
            self.stopped_by = self.stopped_by or error
        else:
            self.answered += 1
            return result
        return None

    def _start(self, work: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if self.has_room or self.stopped_by:
            self._on_change()
