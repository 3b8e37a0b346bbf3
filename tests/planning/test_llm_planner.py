"""Whole runs against stand-in models."""

import asyncio
import json
from collections import Counter
from contextlib import aclosing

import pyarrow as pa
import pytest

import copb
from copb.errors import InputError, RunStopped
from copb.places.demo import demo_city
from copb.planning.options import WORKFLOW_NAMES
from copb.runs.job import Job
from copb.runs.settings import Settings
from tests.llm.server import answer_for, completion, serving, serving_apart, stats_at
from tests.places.oracle import great_circle_km
from tests.planning.stand_in import form_of, ordinary_answer
from tests.runs.checks import assert_days_are_possible, assert_same_rows, frame_of

CITY = demo_city(2000)
TWO_JOBS = pa.table({"occupation": ["nurse", "cook"] * 20, "name": ["Ada Secret"] * 40})


class Model:
    """A completion function that keeps the requests it was sent."""

    def __init__(self, answer=ordinary_answer):
        self.answer, self.requests = answer, []

    async def __call__(self, request):
        self.requests.append(request)
        return completion(request, self.answer(request))

    @property
    def forms(self):
        return Counter(map(form_of, self.requests))


def generate(out, model, **options):
    return copb.generate(city=CITY, llm="stand-in", complete=model, out=out, **options)


def refuses_cooks(request):
    return "no" if "cook" in request["messages"][-1]["content"] else ordinary_answer(request)


@pytest.mark.parametrize("workflow", WORKFLOW_NAMES)
def test_every_workflow_gives_possible_days_against_a_server(tmp_path, workflow):
    with serving() as server:
        options = {"llm": "stand-in", "base_url": server.url, "workflow": workflow}
        run = copb.generate(city=CITY, people=12, days=2, reuse=2, out=tmp_path, **options)
    assert_days_are_possible(run, CITY)
    assert run.manifest["usage"]["requests"] == server.stats["requests"]


def test_five_thousand_conversations_are_in_flight_at_once(tmp_path):
    # With no persona to wait for, the server can hold every request until all have arrived.
    with serving_apart(gather=5000) as url:
        options = {"llm": "stand-in", "base_url": url, "concurrency": 5000, "workflow": "cot"}
        run = copb.generate(city=CITY, people=5200, reuse=1, timeout=300, out=tmp_path, **options)
        assert stats_at(url)["peak_in_flight"] == 5000
    assert run.manifest["counts"]["people"] == 5200


def test_a_persona_is_asked_once_and_a_plan_serves_twenty_at_different_times(tmp_path):
    model = Model()
    run = generate(tmp_path, model, population=TWO_JOBS, days=7)
    assert model.forms["attitude"] == model.forms["routines"] == 2
    assert "Secret" not in json.dumps(model.requests)
    assert "14 plans for 2 personas serve 280 resident-days: reuse 20.0" in " ".join(run.manifest["notes"])

    plans = frame_of(run, "plans")
    waking = plans[plans.start_s == 0].merge(frame_of(run, "people"), on="person_id")
    by_plan = waking.groupby("plan_id")
    assert (by_plan.size() == 20).all()
    assert (by_plan.occupation.nunique() == 1).all()
    assert (by_plan.duration_s.agg(lambda seconds: (seconds // 60).nunique()) > 8).all()
    assert (waking.groupby("person_id").plan_id.nunique() == 7).all()
    assert waking.reason.notna().all()


def test_plans_of_one_persona_differ_on_a_deterministic_server(tmp_path):
    def by_messages_alone(request):
        return answer_for({key: request[key] for key in ("messages", "response_format")})

    run = generate(tmp_path, Model(by_messages_alone), population=pa.table({"age": [30] * 30}), reuse=1)
    assert frame_of(run, "plans").groupby("person_id").duration_s.agg(tuple).nunique() > 25


def test_shards_give_the_same_rows(tmp_path):
    options = {"people": 700, "days": 3, "start_date": "2025-06-06", "reuse": 6}
    whole = generate(tmp_path / "whole", Model(answer_for), **options)
    for index in range(3):
        generate(tmp_path / "shards", Model(answer_for), shard=(index, 3), **options)
    assert_same_rows(whole, tmp_path / "shards")


def test_the_models_pick_is_where_the_resident_goes(tmp_path):
    run = generate(tmp_path, Model(), people=40, workflow="no-gravity")
    stays = frame_of(run)
    leaves_home = (stays.intention == "shop") & (stays.intention.shift() == "home")
    visits = stays[leaves_home].merge(frame_of(run, "people"), on="person_id")
    shops = CITY.rows_of("shop")
    assert len(visits) > 5
    for visit in visits.itertuples():
        km = great_circle_km(visit.home_lon, visit.home_lat, CITY.places.lon[shops], CITY.places.lat[shops])
        assert visit.poi_id == CITY.places.poi_id[shops[km.argmin()]].as_py()


def test_failed_conversations_stop_the_run_and_only_they_are_asked_again(tmp_path):
    with pytest.raises(RunStopped, match=r"2 of 5 conversations failed.* 20 resident-days"):
        generate(tmp_path, Model(refuses_cooks), population=TWO_JOBS)
    with pytest.raises(InputError, match="unfinished"):
        copb.Run.open(tmp_path)
    model = Model()
    assert_days_are_possible(generate(tmp_path, model, population=TWO_JOBS), CITY)
    assert not any("nurse" in request["messages"][-1]["content"] for request in model.requests)


def test_allowed_failures_are_marked_and_counted(tmp_path):
    run = generate(tmp_path, Model(refuses_cooks), population=TWO_JOBS, allow_failed=True)
    plans = frame_of(run, "plans").merge(frame_of(run, "people"), on="person_id")
    assert ((plans.plan_id == "failed") == (plans.occupation == "cook")).all()
    assert run.manifest["usage"]["failed_resident_days"] == 20


def test_nothing_more_is_asked_while_the_consumer_is_busy():
    model = Model()
    job = Job(
        Settings(city=CITY, people=20_000, reuse=1, llm="stand-in", complete=model, concurrency=8), None
    )

    async def take_one_part():
        async with aclosing(job.planner.parts(job.parts())) as parts:
            await anext(parts)
            asked = -1
            while asked < len(model.requests):
                asked = len(model.requests)
                await asyncio.sleep(0.1)

    asyncio.run(take_one_part())
    assert model.forms["step"] < 5000


def test_each_batch_round_holds_every_waiting_question(tmp_path):
    options = {"city": CITY, "people": 600, "reuse": 1, "personas": 10, "llm": "stand-in", "concurrency": 2}
    batch, answered, sizes = tmp_path / "batch", set(), []
    while True:
        try:
            run = copb.generate(out=tmp_path / "run", batch=batch, **options)
            break
        except RunStopped:
            lines = [json.loads(line) for path in batch.glob("*request*") for line in path.open()]
            lines = [line for line in lines if line["custom_id"] not in answered]
            answered.update(line["custom_id"] for line in lines)
            sizes.append(len(lines))
            with (batch / f"results-{len(sizes)}.jsonl").open("w") as results:
                for line in lines:
                    response = {"status_code": 200, "body": completion(line["body"], answer(line["body"]))}
                    print(json.dumps({"custom_id": line["custom_id"], "response": response}), file=results)
    assert sizes[1] == 600
    live = copb.generate(out=tmp_path / "live", complete=Model(answer), **options)
    assert_same_rows(run, live)


def answer(request):
    """Ends the day early, so that there are few rounds."""
    reply = json.loads(ordinary_answer(request))
    return json.dumps(reply | ({"minutes": 700} if "minutes" in reply else {}))


@pytest.mark.parametrize("workflow", ["copb", "paper", "no-gravity", "single"])
def test_the_estimate_is_near_what_is_used(tmp_path, workflow):
    options = {"people": 400, "reuse": 4, "workflow": workflow}
    model = Model()
    usage = generate(tmp_path, model, **options).manifest["usage"]
    job = Job(Settings(city=CITY, llm="stand-in", complete=model, **options), None)
    forecast = job.planner.estimate(job.parts())
    assert forecast.requests == pytest.approx(usage["requests"], rel=0.15)
    assert forecast.input_tokens == pytest.approx(usage["input_tokens"], rel=0.3)


def test_changed_prompts_cannot_resume_a_run(tmp_path):
    generate(tmp_path / "run", Model(), people=5)
    (tmp_path / "step.txt").write_text("Task: stay in.")
    with pytest.raises(InputError, match="prompts"):
        generate(tmp_path / "run", Model(), people=5, prompts=tmp_path)
