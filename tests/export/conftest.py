import pytest

from copb.export.export import export_run
from tests.export import runs


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    return runs.by_hand(tmp_path_factory.mktemp("small"))


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    return runs.generated(tmp_path_factory.mktemp("town"))


@pytest.fixture
def exported(tmp_path):
    def write(run, format, name=None, **options):
        export_run(run, format=format, out=tmp_path / (name or format), **options)
        return tmp_path / (name or format)

    return write
