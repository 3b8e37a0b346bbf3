import gzip
import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from copb.errors import InputError
from copb.llm.journal import read_journal
from tests.llm.conversations import FORM, run_days
from tests.llm.server import answer_for, completion

NAME = "shard-0-of-1.jsonl"


def run(folder, **options):
    """The days, the usage, and how many requests this attempt made."""
    requests = []

    async def complete(request):
        requests.append(request)
        return completion(request, answer_for(request))

    return *run_days(folder=folder, people=4, complete=complete, **options), len(requests)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    days, usage, _ = run(folder)
    return days, usage, (folder / NAME).read_bytes()


def test_a_finished_run_is_replayed_with_no_request(whole, tmp_path):
    (tmp_path / NAME).write_bytes(whole[2])
    assert run(tmp_path, concurrency=1, rpm=1) == (*whole[:2], 0)


@given(share=st.floats(0, 1))
def test_a_journal_cut_anywhere_costs_only_the_answers_that_were_cut_off(whole, tmp_path_factory, share):
    days, _, content = whole
    folder, kept = tmp_path_factory.mktemp("cut"), content[: int(share * len(content))]
    (folder / NAME).write_bytes(kept)
    kinds = [json.loads(line)["type"] for line in kept.split(b"\n")[:-1]]
    resumed, usage, requests = run(folder)
    assert (resumed, requests) == (days, 12 - kinds.count("answered"))
    assert usage["requests"] == kinds.count("sent") + requests
    assert (usage["unconfirmed_tokens"] > 0) == (kinds.count("sent") > kinds.count("answered"))
    assert run(folder) == (days, usage, 0)


def test_an_answer_to_another_question_is_not_replayed(whole, tmp_path):
    (tmp_path / NAME).write_bytes(whole[2].replace(b"Person 2 has done []", b"Someone else"))
    assert run(tmp_path)[::2] == (whole[0], 3)
    assert run(tmp_path)[::2] == (whole[0], 0)


def test_exchanges_can_be_read_back_and_the_system_text_is_stored_once(whole, tmp_path):
    (tmp_path / f"{NAME}.gz").write_bytes(gzip.compress(whole[2]))
    exchanges = sorted(read_journal(tmp_path))
    assert exchanges[0][:5] == ("day/0", 0, "step", FORM.system, "Person 0 has done []. What next?")
    assert [FORM.parse(exchange.reply).minutes for exchange in exchanges[:3]] == [m for _, m in whole[0][0]]
    assert whole[2].count(FORM.system.encode()) == 1


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [(b'"format":1', b'"format":2', "newer copb"), (b'"form",', b"\0", "line 3 is damaged")],
)
def test_a_journal_that_cannot_be_read_is_refused_and_left_alone(whole, tmp_path, old, new, cause):
    (tmp_path / NAME).write_bytes(content := whole[2].replace(old, new))
    with pytest.raises(InputError, match=cause):
        run(tmp_path)
    assert (tmp_path / NAME).read_bytes() == content


def test_a_full_disk_stops_the_run_and_it_carries_on(whole, tmp_path):
    script = """
import pathlib, resource, sys
from tests.llm.test_journal import run
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
run(pathlib.Path(sys.argv[1]))"""
    errors = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True).stderr
    assert "RunStopped: cannot write" in errors.splitlines()[-1]
    days, _, requests = run(tmp_path)
    assert days == whole[0] and requests < 12
