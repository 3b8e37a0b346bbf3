import html
import json
from collections import Counter

import pytest

import copb
from copb.cli.main import main
from copb.distillation.dataset import write_dataset
from copb.errors import InputError
from copb.places.demo import demo_city
from tests.planning.stand_in import ordinary_answer
from tests.runs.checks import frame_of


def sides(folder):
    return [
        [json.loads(line)["messages"] for line in (folder / name).read_text().splitlines()]
        for name in ("train.jsonl", "validation.jsonl")
    ]


def test_the_set_is_balanced_and_no_persona_is_on_both_sides(taught_run, tmp_path):
    assert main(["distill", "dataset", str(taught_run.folder), "--out", str(tmp_path / "set")]) == 0
    train, validation = sides(tmp_path / "set")
    personas = [{chat[1]["content"].splitlines()[0] for chat in side} for side in (train, validation)]
    assert personas[1] and not personas[0] & personas[1]
    keys = Counter(key for chat in train for key in json.loads(chat[2]["content"]))
    assert keys["likes"] == keys["weekday"] == keys["likelihood"] / 2 > 20


def test_examples_are_what_a_tuned_model_is_later_asked(taught_run, tmp_path):
    asked = []

    async def complete(request):
        asked.append(request["messages"][0])
        return ordinary_answer(request)

    options = {"llm": "tuned", "complete": complete, "no_examples": True}
    copb.generate(city=demo_city(2000), people=3, out=tmp_path / "run", **options)
    write_dataset([taught_run.folder], tmp_path / "set")
    train, _ = sides(tmp_path / "set")
    assert {tuple(message["role"] for message in chat) for chat in train} == {("system", "user", "assistant")}
    assert {chat[0]["content"] for chat in train} == {message["content"] for message in asked}
    assert "<examples>" not in asked[0]["content"]


def test_all_keeps_every_answer_once(taught_run, tmp_path):
    written = write_dataset([taught_run.folder] * 2, tmp_path, balanced=False)
    assert written.train.total() + written.validation.total() == taught_run.manifest["usage"]["requests"]


def test_a_used_folder_and_a_run_without_a_journal_are_refused(taught_run, tmp_path):
    (tmp_path / "mine.txt").write_text("keep")
    with pytest.raises(InputError, match="already holds something"):
        write_dataset([taught_run.folder], tmp_path)
    with pytest.raises(InputError, match="no journalled answer"):
        write_dataset([tmp_path], tmp_path / "set")
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


def test_the_teacher_set_has_a_thousand_answers(tmp_path):
    written = write_dataset(["teacher"], tmp_path, balanced=False)
    assert written.train.total() + written.validation.total() >= 1000


def test_the_teachers_reasons_reach_a_report_of_any_city(tmp_path):
    run = copb.generate(plans="teacher", city=demo_city(2000), days=3, out=tmp_path)
    plans = frame_of(run, "plans")
    page = html.unescape(copb.report(run).read_text())
    assert plans.plan_id.nunique() >= 150
    assert sum(reason in page for reason in plans.reason.dropna().unique()) >= 8


def test_the_compact_planner_learns_a_runs_habits(taught_run, tmp_path):
    habits = tmp_path / "habits.json"
    assert main(["distill", "compact", str(taught_run.folder), "--out", str(habits)]) == 0

    def untaught_share(name, **options):
        plans = frame_of(
            copb.generate(city=demo_city(2000), people=3000, out=tmp_path / name, **options), "plans"
        )
        outings = plans[~plans.intention.isin(["sleep", "home"])]
        return (~outings.intention.isin(["work", "shop", "errands"])).mean()

    assert untaught_share("student", calibration=habits) < untaught_share("built-in") / 3
    assert main(["distill", "compact", str(taught_run.folder), "--out", str(habits)]) == 2
