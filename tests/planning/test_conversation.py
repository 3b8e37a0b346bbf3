"""Workflows driven by hand, with no scheduler."""

import json
import random
from collections import Counter
from itertools import pairwise

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from copb.errors import InputError
from copb.intentions import BUILT_IN, HOME, SHOP, SLEEP, WORK, Intention, Intentions
from copb.places.demo import demo_city
from copb.planning.circumstances import Circumstances
from copb.planning.diary import AT_HOME, DAY_MIN, Decision, Diary, Step
from copb.planning.options import WORKFLOW_NAMES
from copb.planning.prompt_files import BUILT_IN_FOLDER, PromptFiles, without_examples
from copb.planning.script import Script
from copb.planning.surroundings import Surroundings
from copb.planning.workflows import WORKFLOWS
from copb.planning.workflows.workflow import Day
from tests.llm.server import fill

NAMES = Intentions().names
CITY = demo_city(2000)
CENTRE = (CITY.places.lon.mean(), CITY.places.lat.mean())
FACTS = {"profile": "age: 35 to 44", "likes": "markets", "weekday": "office at nine", "weekend": "church"}
WORSHIP = Intentions((*BUILT_IN, Intention("worship", "attend a service", "leisure", 0.2)))


def workflow_named(name, folder=None, intentions=CITY.intentions, **options):
    return WORKFLOWS[name](Script(PromptFiles(folder), intentions, **options), Surroundings(CITY))


def play(workflow, answer, cap=5):
    """The steps of one day, and the questions that led to them."""
    conversation = workflow.plan(Day(FACTS, "weekday", "weekday no. 1", cap, CENTRE, CENTRE))
    questions = [next(conversation)]
    try:
        while True:
            form = questions[-1].form
            questions.append(conversation.send(form.parse(json.dumps(answer(form)))))
    except StopIteration as end:
        return end.value, questions


def at_random(seed, longest_min=DAY_MIN):
    chance = random.Random(seed)

    def answer(form):
        reply = fill(form.schema, chance, form.schema)
        return reply | ({"minutes": chance.randint(5, longest_min)} if "minutes" in reply else {})

    return answer


def assert_within_bounds(steps, cap):
    assert len(steps) <= max(cap, 3)
    assert steps[0].start_min == 0 and steps[0].intention in AT_HOME
    assert steps[-1].end_min == DAY_MIN and steps[-1].intention in AT_HOME
    assert all(step.end_min - step.start_min >= 5 for step in steps)
    assert all(before.end_min <= after.start_min for before, after in pairwise(steps))


def test_a_commuters_day():
    replies = iter([("sleep", 400), ("home", 50), ("work", 500), ("home", 350)])

    def answer(form):
        intention, minutes = next(replies)
        return {"likelihood": {}, "reason": "habit", "intention": intention, "minutes": minutes}

    steps, questions = play(workflow_named("copb"), answer)
    assert steps == [
        Step(SLEEP, 0, 400, "habit"),
        Step(HOME, 400, 450, "habit"),
        Step(WORK, 470, 970, "habit"),
        Step(HOME, 990, 1340, "habit"),
        Step(SLEEP, 1340, 1440),
    ]
    assert questions[-1].text.splitlines() == [
        "Resident: age: 35 to 44",
        "Likes: markets",
        "Routine: office at nine",
        "Today: weekday no. 1",
        "So far: sleep to 06:40, home to 07:30, work to 16:10",
        "Now: 16:10. Trips left: 1.",
    ]


@given(
    st.lists(
        st.tuples(st.integers(0, 9), st.integers(5, 200) | st.integers(5, 1440)), min_size=1, max_size=20
    ),
    st.integers(1, 20),
)
def test_the_diary_keeps_any_decisions_within_bounds(decisions, cap):
    diary = Diary(NAMES, cap)
    for intention, minutes in decisions:
        if diary.is_open:
            diary.add(Decision(intention, minutes, "why"))
    assert_within_bounds(diary.close(), cap)


@pytest.mark.parametrize("name", WORKFLOW_NAMES)
def test_any_reply_that_fits_the_schema_is_usable(name):
    workflow = workflow_named(name)
    picked = []
    for seed in range(60):
        cap = seed % 12 + 1
        steps, _ = play(workflow, at_random(seed, longest_min=DAY_MIN if seed % 2 else 200), cap)
        assert_within_bounds(steps, cap)
        picked += [step for step in steps if step.place >= 0]
    assert bool(picked) == workflow.picks_places
    assert all(CITY.places.kind[step.place] == step.intention for step in picked)


@pytest.mark.parametrize(
    ("name", "for_persona", "for_plan"),
    [
        ("copb", "attitude routines", "step step"),
        ("paper", "", "attitude routines" + " likelihood decision duration" * 2),
        ("no-attitude", "routines", "step step"),
        ("no-norms", "attitude", "step step"),
        ("no-control", "attitude routines", "step_no_control step_no_control"),
        ("cot", "", "step_cot step_cot"),
        ("tot", "", "branches verdict branches verdict"),
        ("single", "", "day"),
    ],
)
def test_each_workflow_asks_its_own_questions_after_the_same_opening_text(name, for_persona, for_plan):
    workflow = workflow_named(name)
    _, questions = play(workflow, at_random(1, longest_min=100), cap=3)
    assert [form.name for form in workflow.persona_forms] == for_persona.split()
    assert [question.form.name for question in questions] == for_plan.split()
    shared = workflow_named("copb").step.later.system.partition("Task:")[0]
    assert all(question.form.system.startswith(shared) for question in questions)


def test_no_gravity_offers_the_twenty_nearest_other_places():
    surroundings = Surroundings(CITY)
    nearest = surroundings.nearest(SHOP, CENTRE, 20)
    km = [float(candidate.label.split()[-2]) for candidate in nearest]
    assert len(km) == 20 and km == sorted(km)
    onward = surroundings.nearest(SHOP, nearest[0].point, 20, leaving=nearest[0].row)
    assert len(onward) == 20 and nearest[0].row not in [candidate.row for candidate in onward]


def test_replies_from_servers_that_ignore_schemas_are_mended_or_refused():
    parse = workflow_named("copb").step.later.parse
    assert parse('{"intention": " Shop", "minutes": "45.0"}') == Decision(SHOP, 45, "")
    assert parse('{"intention": "shop", "minutes": 1e9}').minutes == DAY_MIN
    for reply in (
        '{"intention": "fly", "minutes": 5}',
        '{"intention": "shop"}',
        '{"intention": "shop", "minutes": "nan"}',
    ):
        with pytest.raises((ValueError, msgspec.DecodeError)):
            parse(reply)


def circumstances_of(shares, intentions=None):
    """For the persona "a", whose days have these shares by (on duty, trips)."""
    patterns = np.zeros((2, 2, 5))
    for (on_duty, trips), share in shares.items():
        patterns[:, on_duty, trips] = share
    return Circumstances(PromptFiles(), intentions or Intentions(), {"a": patterns}, seed=0)


def test_a_users_intention_reaches_the_prompt_the_schema_and_the_wishes():
    form = workflow_named("copb", intentions=WORSHIP).step.later
    assert "worship: attend a service" in form.system
    assert "worship" in form.schema["properties"]["likelihood"]["required"]
    assert form.parse('{"intention": "worship", "minutes": 60}').intention == len(BUILT_IN)
    circumstances = circumstances_of({(0, 2): 1}, WORSHIP)
    assert any("attend a service" in circumstances.draw("a", "weekend", n)[1] for n in range(200))


def test_caps_follow_the_calibration_and_no_two_plans_are_asked_alike():
    circumstances = circumstances_of({(0, 0): 0.25, (0, 1): 0.25, (0, 2): 0.5})
    caps, days = zip(*(circumstances.draw("a", "weekday", number) for number in range(40)), strict=True)
    assert Counter(caps) == pytest.approx({3: 10, 5: 30}, abs=2)
    assert len({day.partition(";")[2] for day in days}) > 15
    assert len(set(days)) == 40


@pytest.mark.parametrize(
    ("pattern", "due", "wishes"), [((0, 0), False, False), ((1, 2), True, False), ((1, 3), True, True)]
)
def test_circumstances_ask_for_nothing_that_the_trips_rule_out(pattern, due, wishes):
    days = [circumstances_of({pattern: 1}).draw("a", "weekday", number)[1] for number in range(30)]
    assert {"; due at work" in day for day in days} == {due}
    assert any("; may " in day for day in days) == wishes


def test_there_are_eight_examples_and_a_tuned_model_sees_none():
    examples = (BUILT_IN_FOLDER / "examples.txt").read_text().strip().split("\n\n")
    full, bare = (workflow_named("copb", examples=shown).step.later.system for shown in (True, False))
    assert len(examples) == 8
    assert all(example in full and example not in bare for example in examples)
    assert bare == without_examples(full)


def test_a_users_file_replaces_only_its_own_prompt(tmp_path):
    (tmp_path / "moment.txt").write_bytes("\ufeffIt is $now {sharp},\r\nwith $5 and $$cash.\r\n".encode())
    _, questions = play(workflow_named("copb", tmp_path), at_random(0))
    assert questions[0].text.endswith("Today: weekday no. 1\nIt is 00:00 {sharp},\nwith $5 and $cash.")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("steps.txt", b"text", "no prompt has this name"),
        ("notes.md", b"text", "holds no prompt file"),
        ("moment.txt", b"$time", r"moment.txt: \$time is not a field"),
        ("step.txt", "é".encode("utf-16"), "step.txt: save this file as UTF-8"),
        ("circumstances.toml", b"[rhythm]\nearly = -1", "circumstances.toml.*rhythm"),
        ("circumstances.toml", b"[wish]\nfly = 1", "'fly' is not one of the intentions"),
    ],
)
def test_a_faulty_prompt_folder_is_refused(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        workflow_named("copb", tmp_path)
        Circumstances(PromptFiles(tmp_path), Intentions(), {}, seed=0)
