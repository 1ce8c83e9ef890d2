import gc
import os
from contextlib import closing

import pytest
from django.conf import settings as django_settings
from django.core.cache import cache
from django.core.management.commands import flush
from hypothesis import settings as hypothesis_settings

from missions.loop.advance import advance
from missions.loop.worker.pool import Pool
from missions.workspace import sandbox
from tests.support.browser import _chromium, browser, new_page, page, served, signed_in, visit  # noqa: F401
from tests.support.missions import LocalApi
from tests.support.model import ScriptedModel
from tests.support.outside import allowed, tickets, web  # noqa: F401
from tests.support.services import Postgres, Redis
from tests.support.sink import Sink
from tests.support.site import Site

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")
# After each test Django would make its permissions anew, which nothing here uses. That took longer than most tests.
flush.emit_post_migrate_signal = lambda *_, **__: None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI must run every test. {report.longrepr[2]}"
    return report


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks through every library that the tests import
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def _fresh_rates():
    cache.clear()


@pytest.fixture(scope="session")
def postgres():
    with closing(Postgres()) as server:
        yield server


@pytest.fixture
def redis_server():
    with closing(Redis()) as server:
        yield server


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request):
    if django_settings.ON_POSTGRES:
        django_settings.DATABASES["default"]["PORT"] = request.getfixturevalue("postgres").port


@pytest.fixture
def protocol():
    """What the scripted model speaks. `on_every_protocol` and `on_the_hosted_wire` run a test on the others."""
    return "chat"


@pytest.fixture
def model(settings, protocol):
    with ScriptedModel(protocol=protocol) as server:
        settings.PRIVATE_HOSTS = [*settings.PRIVATE_HOSTS, server.host]
        yield server


@pytest.fixture
def sink(settings):
    with Sink() as server:
        settings.PRIVATE_HOSTS = [*settings.PRIVATE_HOSTS, server.host]
        yield server


@pytest.fixture
def offline_api(transactional_db):
    """An owner's API, in a tenant with no model."""
    return LocalApi.of_new_tenant("acme")


@pytest.fixture
def api(offline_api, model):
    """An owner's API, in a tenant whose brain is the scripted model."""
    offline_api.use(model)
    return offline_api


@pytest.fixture
def webhook(api, sink):
    """The sink, registered as the connector `hook`."""
    sink.secret = api.post("/connectors", name="hook", kind="webhook", url=f"{sink.url}/hook")["generated_secret"]
    return sink


@pytest.fixture
def pool(transactional_db):
    """Missions run in the background, as they do in `autonomy up`."""
    running = Pool(64, advance)
    running.start()
    yield running
    running.stop(within_sec=0)


@pytest.fixture
def needs_sandbox():
    if reason := sandbox.unavailable_reason():
        pytest.skip(f"needs bubblewrap: {reason}")


@pytest.fixture
def site(request, tmp_path):
    """An installation that is not started yet, on the database that the suite runs on."""
    database = (
        {"DATABASE_URL": request.getfixturevalue("postgres").new_database()} if django_settings.ON_POSTGRES else {}
    )
    with closing(Site(tmp_path, **database)) as installation:
        installation.skips_first_migration = True
        yield installation


@pytest.fixture
def cluster(tmp_path, postgres, redis_server):
    """An installation on PostgreSQL and Redis that is not started yet."""
    with closing(Site(tmp_path, DATABASE_URL=postgres.new_database(), REDIS_URL=redis_server.url)) as installation:
        yield installation
