import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import copb
from copb.cli.main import main
from copb.evaluation.metrics import PAPER_METRICS
from copb.places.demo import demo_table
from tests.llm.server import serving
from tests.planning.stand_in import ordinary_answer


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    pq.write_table(demo_table(2000, 0), folder / "city.parquet")
    real = copb.generate(city=folder / "city.parquet", people=200, seed=1, out=folder / "real")
    pq.write_table(real.table(), folder / "real.parquet")
    return folder


@pytest.fixture
def server():
    with serving(answer=ordinary_answer) as server:
        yield server


@pytest.fixture
def compare(inputs, server, tmp_path):
    def run(*words, real=inputs / "real.parquet"):
        common = ["--city", inputs / "city.parquet", "--people", 30, "--out", tmp_path / "out"]
        return main(["compare", *map(str, [real, *common, "--llm", "m", "--base-url", server.url, *words])])

    return run


def test_each_workflow_gets_a_row_with_what_it_used(compare, server, capsys, tmp_path):
    words = ("--workflows", "single,copb", "--input-price", 1, "--output-price", 1, "--max-cost", 5)
    assert compare(*words, "--json") == 0
    rows = json.loads(capsys.readouterr().out)
    assert [row["workflow"] for row in rows] == ["compact", "single", "copb"]
    assert sum(row["requests"] for row in rows) == server.stats["requests"]
    assert sum(row["tokens"] for row in rows) == server.stats["tokens"]
    assert rows[2]["cost_usd"] == pytest.approx(rows[2]["tokens"] / 1e6)
    people = [copb.Run.open(tmp_path / "out" / name).table("people") for name in ("single", "copb")]
    assert pa.Table.equals(*(table.select(["person_id", "home_lon"]) for table in people))

    asked = server.stats["requests"]
    assert compare(*words) == 0
    assert capsys.readouterr().out.split()[:12] == [
        "workflow",
        *PAPER_METRICS,
        "requests",
        "tokens",
        "cost_usd",
    ]
    assert server.stats["requests"] == asked


def test_a_cap_covers_all_the_workflows_together(compare, server):
    assert compare("--workflows", "single,cot,copb", "--token-budget", 50_000) == 3
    assert 30_000 < server.stats["tokens"] <= 50_000


def test_faulty_real_stays_are_found_before_anything_is_spent(compare, server, tmp_path, capsys):
    assert compare(real=tmp_path / "missing.csv") == 2
    assert "missing.csv" in capsys.readouterr().err
    assert server.stats["requests"] == 0
