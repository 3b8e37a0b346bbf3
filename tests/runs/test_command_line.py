import subprocess
import sys

import pytest

import copb
from copb.cli.main import COMMANDS, main


def test_the_demo_says_what_it_is(tmp_path, capsys):
    assert main(["generate", "--people", "50", "--out", str(tmp_path)]) == 0
    summary = capsys.readouterr().out
    assert all(
        words in summary for words in ("synthetic", "not a language model", "US", "sleep", "50 residents")
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--people 0", "--people is 0"),
        ("--people many", "--people"),
        ("--days 100000", "--days is 100000"),
        ("--start-date 01/02/2024", "YYYY-MM-DD"),
        ("--start-date 2024-02-30", "YYYY-MM-DD"),
        ("--timezone Mars/Olympus", "--timezone 'Mars/Olympus'"),
        ("--shard 4/4", "I runs from 0 to N-1"),
        ("--shard half", "I/N"),
        ("--threads 0", "--threads is 0"),
        ("--city missing.csv", "missing.csv"),
        ("--population missing.csv", "missing.csv"),
        ("--calibration missing.json", "missing.json"),
        ("--plans missing", "missing is not a run folder"),
        ("--bbox -15.5,28.0,-15.4,28.2", "give --city"),
        ("--rpm 100", "--rpm needs --llm"),
        ("--workflow paper", "need --llm"),
        ("--peeple 5", "--peeple"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_folder(words, cause, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as stop:
        sys.exit(main(["generate", *words.split()]))
    (line,) = capsys.readouterr().err.splitlines()
    assert stop.value.code == 2 and cause in line
    assert not list(tmp_path.iterdir())


def test_a_mistyped_keyword_gets_a_suggestion():
    with pytest.raises(copb.InputError, match="did you mean 'people'"):
        copb.generate(peeple=5)


def test_every_public_name_resolves():
    assert all(callable(getattr(copb, name)) for name in copb.__all__)


def modules_after(*commands):
    script = (
        "import sys, contextlib; from copb.cli.main import main\n"
        f"for words in {commands!r}:\n"
        "    with contextlib.suppress(SystemExit): main(words)\n"
        "print(*sys.modules, file=sys.stderr)"
    )
    return set(
        subprocess.run(
            [sys.executable, "-c", script], capture_output=True, text=True, check=True
        ).stderr.split()
    )


def test_help_imports_nothing_heavy():
    modules = modules_after(["--help"], *([name, "--help"] for name in COMMANDS))
    assert not modules & {"numpy", "numba", "pyarrow", "aiohttp", "rich"}


def test_the_demo_imports_only_what_it_needs(tmp_path):
    modules = modules_after(["generate", "--people", "50", "--out", str(tmp_path)])
    assert not modules & {
        "pandas",
        "aiohttp",
        "tiktoken",
        "shapely",
        "pyproj",
        "osmium",
        "scipy.optimize",
        "ray",
    }
