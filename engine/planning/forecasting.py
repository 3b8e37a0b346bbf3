"""Forecasts a workflow's requests by playing it against stand-in replies of a typical length."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Any

import msgspec

from copb.llm.conversation import Conversation, Form, Question
from copb.llm.estimate import Forecast
from copb.planning.replies import Schema
from copb.planning.workflows.workflow import Day, Workflow

_FILLER = "usually leaves home after breakfast and is back well before dinner, "
_TYPICAL_FULLNESS = 0.55
_TYPICAL_ITEMS = 4


def forecast(workflow: Workflow, days: Sequence[Day], plans: int, personas: int) -> list[Forecast]:
    """`days` is a sample of the run's `plans`. The model is taken to use every step of its cap."""
    if not days:
        return []
    forecasts = []
    outlook: dict[str, str] = {}
    for form in workflow.persona_forms:
        profile = workflow.script.resident(days[len(days) // 2].facts)
        forecasts.append(Forecast(form, personas, profile, _reply(form, 0)))
        outlook |= form.parse(_reply(form, 0))
    asked: defaultdict[Form, list[str]] = defaultdict(list)
    for day in days:
        for form, text in _questions(workflow.plan(day._replace(facts={**day.facts, **outlook}))):
            asked[form].append(text)
    for form, texts in asked.items():
        typical = sorted(texts, key=len)[len(texts) // 2]
        forecasts.append(Forecast(form, len(texts) * plans / len(days), typical, _reply(form, 0)))
    return forecasts


def _questions(conversation: Conversation[Any]) -> list[Question]:
    questions = [next(conversation)]
    turns: defaultdict[Form, count[int]] = defaultdict(count)
    try:
        while True:
            form = questions[-1].form
            questions.append(conversation.send(form.parse(_reply(form, next(turns[form])))))
    except StopIteration:
        return questions


def _reply(form: Form, turn: int) -> str:
    return msgspec.json.format(msgspec.json.encode(_stand_in(form.schema, turn)), indent=0).decode()


def _stand_in(schema: Schema, turn: int) -> object:
    if "enum" in schema:
        # Home and an outing by turns, as in a real day.
        return schema["enum"][-1 if turn % 2 else 1]
    if schema["type"] == "object":
        return {name: _stand_in(inner, turn) for name, inner in schema["properties"].items()}
    if schema["type"] == "array":
        return [_stand_in(schema["items"], turn)] * min(_TYPICAL_ITEMS, schema["maxItems"])
    if schema["type"] == "string":
        chars = int(_TYPICAL_FULLNESS * schema["maxLength"])
        return (_FILLER * chars)[:chars]
    return schema["minimum"]
