import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets, which is not part of the project."""
    folder = os.environ.get("COPB_TEST_DATA")
    if not folder:
        pytest.skip("COPB_TEST_DATA does not name the folder of real data")
    return Path(folder)
