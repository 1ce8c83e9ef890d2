import pytest
from django.conf import settings

from tests.support.forked import ForkedSite


@pytest.fixture
def install(tmp_path, model, sink):
    """Makes installations that may reach the model and the sink. None is started yet."""
    sites = []

    def make(**environment):
        folder = tmp_path / f"site{len(sites)}"
        folder.mkdir()
        sites.append(ForkedSite(folder, AUTONOMY_PRIVATE_HOSTS=f"{model.host},{sink.host}", **environment))
        return sites[-1]

    yield make
    for site in sites:
        site.close()


@pytest.fixture
def site(request, install):
    on_postgres = settings.ON_POSTGRES
    return install(**{"DATABASE_URL": request.getfixturevalue("postgres").new_database()} if on_postgres else {})


@pytest.fixture
def connect(model, sink):
    """A client for a running installation's tenant, which gets the model and the webhook `hook`."""

    def client(site, slug="default", **brain):
        api = site.tenant(slug)
        api.use(model, **brain)
        api.post("/connectors", name="hook", kind="webhook", url=f"{sink.url}/hook")
        return api

    return client
