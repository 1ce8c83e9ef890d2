import pytest

from tests.brain.servers import Provider


@pytest.fixture
def model(settings, protocol):
    with Provider(protocol=protocol) as server:
        settings.PRIVATE_HOSTS = [*settings.PRIVATE_HOSTS, server.host]
        yield server
