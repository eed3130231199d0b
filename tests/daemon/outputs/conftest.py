import pytest

from support.influx3 import Influx3


@pytest.fixture
def influx3(influx):
    with Influx3(influx) as mock:
        yield mock


@pytest.fixture(params=["influx", "influx3"], ids=["real 1.6", "mock of 3"])
def any_influx(request):
    return request.getfixturevalue(request.param)
