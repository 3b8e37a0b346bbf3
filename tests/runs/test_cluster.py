"""--ray against a real cluster on loopback."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import copb
from tests.llm.server import serving
from tests.runs.checks import assert_same_rows

pytest.importorskip("ray")
psutil = pytest.importorskip("psutil")


@pytest.fixture(scope="module")
def offline(tmp_path_factory):
    """An environment in which Ray reports nothing and asks no cloud where it is running."""
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    with serving() as sink:
        yield os.environ | {
            "HOME": str(home),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": sink.url,
        }


@pytest.fixture(scope="module")
def cluster(offline):
    command = [sys.executable, Path(__file__).with_name("ray_cluster.py")]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=offline
    ) as nodes:
        address = next(line.split()[1] for line in nodes.stdout if line.startswith("address"))
        yield address, psutil.Process(nodes.pid)


def start(env, **options):
    flags = [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", str(value))]
    return subprocess.Popen(
        [sys.executable, "-m", "copb", "generate", *flags], env=env, stderr=subprocess.PIPE, text=True
    )


def test_a_killed_workers_share_is_redone(cluster, offline, tmp_path):
    address, nodes = cluster
    job = {"people": 60_000, "days": 7}
    with start(offline, **job, ray=address, out=tmp_path / "ray") as driver:
        while driver.poll() is None and not list(tmp_path.glob("ray/stays/*")):
            time.sleep(0.01)
        workers = [
            child for child in nodes.children(recursive=True) if "_run_shard" in "".join(child.cmdline())
        ]
        workers[0].send_signal(signal.SIGKILL)
        assert driver.wait() == 0, driver.stderr.read()
    run, alone = copb.Run.open(tmp_path / "ray"), copb.generate(**job, out=tmp_path / "alone")
    assert run.manifest["settings"]["shards"] == 2
    assert run.manifest["counts"] == alone.manifest["counts"]
    assert all(run.table(name) == alone.table(name) for name in ("stays", "people", "plans"))


def test_the_whole_cluster_shares_one_rate_and_one_cap(cluster, offline, tmp_path):
    with serving(rpm=6000, window_s=2) as server:
        job = {"people": 2000, "llm": "test", "base_url": server.url, "input_price": 1, "output_price": 1}
        limited = {"rpm": 6000, "ray": cluster[0], "out": tmp_path / "ray"}
        with start(offline, **job, **limited, max_cost=0.15) as driver:
            assert driver.wait() == 3 and "--max-cost" in driver.stderr.read()
        assert 100_000 < server.stats["tokens"] <= 150_000
        with start(offline, **job, **limited, max_cost=10) as driver:
            assert driver.wait() == 0, driver.stderr.read()
        assert server.stats["refused"] == 0
    with serving() as server:
        assert_same_rows(
            tmp_path / "ray",
            copb.generate(**job | {"base_url": server.url, "max_cost": 10}, out=tmp_path / "alone"),
        )


def test_local_starts_a_cluster_of_its_own(offline, tmp_path):
    with start(offline, people=500, ray="local", out=tmp_path / "ray") as driver:
        assert driver.wait() == 0, driver.stderr.read()
    assert_same_rows(tmp_path / "ray", copb.generate(people=500, out=tmp_path / "alone"))
