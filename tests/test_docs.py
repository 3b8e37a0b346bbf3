"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from copb.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_first_runs_work_as_typed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = "".join(blocks("getting-started.md", "sh")).splitlines()
    commands = [line for line in lines if line.startswith("copb") and "city.osm.pbf" not in line]
    assert [main(shlex.split(command)[1:]) for command in commands] == [0] * 5


def test_the_librarys_examples_work_as_typed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("".join(blocks("library.md", "python")), names)
    assert names["trips"] > 100_000
    assert names["places"].column_names == ["poi_id", "lon", "lat"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
