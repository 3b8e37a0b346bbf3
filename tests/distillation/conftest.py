import pytest

import copb
from copb.places.demo import demo_city
from tests.planning.stand_in import ordinary_answer


@pytest.fixture(scope="package")
def taught_run(tmp_path_factory):
    """A run by a model whose residents only ever work, shop and run errands."""

    async def complete(request):
        return ordinary_answer(request)

    out = tmp_path_factory.mktemp("taught")
    return copb.generate(
        city=demo_city(2000), people=1200, reuse=4, llm="stand-in", complete=complete, out=out
    )
