import pytest

from tests.brain.servers import Provider


@pytest.fixture
def model(settings):
    with Provider() as server:
        settings.PRIVATE_HOSTS = [*settings.PRIVATE_HOSTS, server.host]
        yield server
