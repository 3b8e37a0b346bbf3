import json
import time
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from copb.llm.faults import NOT_BILLED, Cause, Fault, Usage
from copb.llm.replies import Reply, fault_of, read_answer, read_reply
from tests.llm.conversations import FORM, Step

STEP = '{"intention": "eat", "minutes": 30}'


@pytest.mark.parametrize(
    "text",
    [
        f" {STEP}\n",
        f"```json\n{STEP}\n```",
        f"Sure {{name}}!\n```\n{STEP}```\nMore {{}}",
        f"<think>{{'a': 1}}</think>{STEP}",
        f'I could say {{"intention": "shop", "minutes": 9}}</think>\n\n{STEP}',
        f"The answer is {STEP}.",
    ],
)
def test_the_object_is_found_among_fences_reasoning_and_prose(text):
    answer, kept = read_answer(FORM, Reply(text, "stop", None))
    assert answer == FORM.parse(kept) == Step("eat", 30)


@pytest.mark.parametrize(
    ("text", "finish_reason", "cause"),
    [
        (STEP[:20], "length", Cause.TRUNCATED),
        (f"<think>Maybe {STEP}", "length", Cause.TRUNCATED),
        ("", "stop", Cause.UNUSABLE),
        (STEP.replace("eat", "fly"), "stop", Cause.UNUSABLE),
        (STEP, "schema_enforcement_failed", Cause.UNUSABLE),
    ],
)
def test_a_bad_reply_is_a_fault_that_was_still_billed(text, finish_reason, cause):
    with pytest.raises(Fault) as fault:
        read_answer(FORM, Reply(text, finish_reason, Usage(9, 9)))
    assert (fault.value.cause, fault.value.usage) == (cause, Usage(9, 9))


@pytest.mark.parametrize(
    ("status", "error", "cause"),
    [
        (429, {"message": "Slow down; see your billing page"}, Cause.RATE_LIMITED),
        (429, {"type": "insufficient_quota"}, Cause.DENIED),
        (429, {"code": "project_spend_limit_exceeded"}, Cause.DENIED),
        (429, {"details": {"error_code": "enforced_spend_limit_reached"}}, Cause.DENIED),
        (400, {"message": "Your credit balance is too low"}, Cause.DENIED),
        (400, {"message": "Model Not Exist"}, Cause.DENIED),
        (400, {"message": "API key not valid. Please pass a valid API key."}, Cause.DENIED),
        (400, {"message": "Insufficient credits"}, Cause.DENIED),
        (402, {"message": "Insufficient Balance"}, Cause.DENIED),
        (404, "model 'x' not found", Cause.DENIED),
        (400, {"type": "exceed_context_size_error"}, Cause.CONTEXT_TOO_SHORT),
        (400, {"message": "This model's maximum context length is 512"}, Cause.CONTEXT_TOO_SHORT),
        (400, {"code": "content_filter"}, Cause.REJECTED),
        (409, {}, Cause.SERVER_ERROR),
        (529, {"type": "overloaded_error"}, Cause.OVERLOADED),
        (200, {"code": 429, "message": "Upstream"}, Cause.RATE_LIMITED),
        (200, {"code": "server_error"}, Cause.SERVER_ERROR),
    ],
)
def test_errors_are_told_apart(status, error, cause):
    fault = fault_of(status, {}, json.dumps({"error": error}))
    assert (fault.cause, fault.usage) == (cause, None if status == 200 else NOT_BILLED)


def test_retry_after_in_each_of_its_forms():
    def wait_s(headers):
        return fault_of(429, headers, "").wait_s

    assert wait_s({"retry-after-ms": "250", "retry-after": "9"}) == 0.25
    assert wait_s({"retry-after": "1.5"}) == 1.5
    assert wait_s({"retry-after": formatdate(time.time() + 100, usegmt=True)}) == pytest.approx(100, abs=10)
    assert wait_s({"retry-after": "soon"}) == wait_s({"retry-after": "nan"}) == 0


@pytest.mark.parametrize(
    ("usage", "counted"),
    [
        ({"prompt_tokens": 9, "completion_tokens": 2, "prompt_tokens_details": None}, Usage(9, 2)),
        ({"prompt_tokens": 9, "completion_tokens": 2, "prompt_cache_hit_tokens": 4}, Usage(9, 2, 4)),
        ({"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 20}, Usage(9, 11)),
        ({"prompt_tokens": 0, "completion_tokens": 0}, None),
        ({"prompt_tokens": 9.0, "completion_tokens": "2"}, Usage(9, 2)),
        ({"prompt_tokens": 9, "completion_tokens": -1, "total_tokens": -1}, None),
        ({"prompt_tokens": 9, "completion_tokens": 2, "prompt_cache_hit_tokens": 40}, None),
        ("unknown", None),
        (None, None),
    ],
)
def test_usage_in_each_of_its_forms(usage, counted):
    body = json.dumps({"choices": [{"message": {"content": STEP}}], "usage": usage})
    assert read_reply("openai", 200, {}, b"\n\n" + body.encode()).usage == counted


JSON = st.recursive(
    st.none() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["choices", "error", "message"]), inner),
    max_leaves=5,
)


@given(st.sampled_from([200, 400, 502]), st.binary() | JSON.map(lambda value: json.dumps(value).encode()))
def test_nonsense_is_a_fault_of_one_printable_line(status, body):
    with pytest.raises(Fault) as fault:
        read_answer(FORM, read_reply("openai", status, {}, body))
    assert str(fault.value).isprintable()
