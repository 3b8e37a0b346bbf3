import pytest

import copb
from copb.places.demo import demo_city


@pytest.fixture(scope="package")
def small_city():
    return demo_city(3000)


@pytest.fixture(scope="package")
def sample(small_city):
    """A generated day of 300 people, with every column that a calibration can use."""
    stays = copb.stream(city=small_city, people=300, seed=5).read_pandas()
    return stays.astype({"intention": str, "mode": object})
