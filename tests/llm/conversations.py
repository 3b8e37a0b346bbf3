"""A small conversation, and a way to run many, for the scheduler's tests."""

import asyncio
from typing import Literal

import msgspec

from copb.llm.conversation import Form, Question
from copb.llm.faults import AnswerPending, ConversationFailed
from copb.llm.options import LlmOptions
from copb.llm.scheduler import Scheduler


class Step(msgspec.Struct):
    intention: Literal["eat", "shop", "work"]
    minutes: int


SCHEMA = {
    "type": "object",
    "properties": {
        "intention": {"type": "string", "enum": ["eat", "shop", "work"]},
        "minutes": {"type": "integer", "minimum": 5, "maximum": 600},
    },
    "required": ["intention", "minutes"],
    "additionalProperties": False,
}
FORM = Form("step", "Plan a day, one step at a time. " * 12, SCHEMA, msgspec.json.Decoder(Step).decode, 60)


def day(person, turns):
    steps = []
    for _ in range(turns):
        step = yield Question(FORM, f"Person {person} has done {steps}. What next?")
        steps.append((step.intention, step.minutes))
    return steps


async def converse(scheduler, people, turns=3):
    """Each person's steps, or the error that ended that conversation alone."""

    async def one(person):
        try:
            return await scheduler.run(f"day/{person}", day(person, turns))
        except (ConversationFailed, AnswerPending) as error:
            return error

    return await asyncio.gather(*map(one, range(people)))


def scheduler_for(server=None, folder=None, shard=(0, 1), **options):
    options = {"llm": "test-model", "base_url": server and server.url, **options}
    return Scheduler(LlmOptions(**options), folder, shard)


def run_days(server=None, folder=None, people=10, turns=3, **options):
    """The days, and the usage."""

    async def main():
        async with scheduler_for(server, folder, **options) as scheduler:
            days = await converse(scheduler, people, turns)
        return days, scheduler.usage()

    return asyncio.run(main())
