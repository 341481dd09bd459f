import pytest

from tests.differential.random_pods import FIXTURES


@pytest.fixture
def api(api):
    api.create(*FIXTURES)
    return api
