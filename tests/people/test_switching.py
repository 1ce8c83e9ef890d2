import pytest

from tenants.models import Invitation
from tests.people.helpers import add_to, hidden_fields, member_url, only
from tests.support.missions import LocalApi
from tests.support.model import write


@pytest.fixture
def other(offline_api):
    return LocalApi.of_new_tenant("other")


@pytest.fixture
def of_both(signed_in, other):
    client = signed_in()
    add_to(other.tenant, "owner")
    return client


def test_a_link_leads_into_whichever_of_my_tenants_it_belongs_to(of_both, other):
    strangers = LocalApi.of_new_tenant("strangers")
    for query in (f"mission={strangers.launch()}", "tenant=strangers"):
        assert "Owner of acme" in of_both.get(f"/journal/?{query}").text
    assert "Owner of other" in of_both.get(f"/missions/{other.launch()}/").text
    assert "Owner of other" in of_both.get("/account/").text
    assert "Owner of acme" in of_both.get("/account/?tenant=acme").text


def test_a_link_to_a_card_of_my_other_tenant_opens_it(of_both, other, model):
    other.use(model)
    model.work(write("agenda.md"))
    other.run(level="suggest")
    page = of_both.get(f"/inbox/{other.card()['id']}/").text
    assert "agenda.md" in page and "Owner of other" in page


def test_a_form_left_open_acts_in_the_tenant_that_showed_it(of_both, offline_api):
    form = hidden_fields(of_both.get("/settings/members/"))
    of_both.get("/account/?tenant=other")
    old_tab = {"HX-Request": "true", "X-Tenant": form["in_tenant"]}
    assert "Members of acme" in of_both.get("/settings/members/", headers=old_tab).text
    assert "Members of other" in of_both.get("/settings/members/").text
    of_both.post("/settings/members/", form)
    assert only(Invitation).tenant == offline_api.tenant


def test_a_form_of_a_tenant_that_i_was_removed_from_acts_nowhere(of_both, signed_in, offline_api, other):
    form, mission = hidden_fields(of_both.get("/settings/stop/")), other.launch()
    signed_in(administrator=True).post(member_url("owner", offline_api.tenant), {"remove": "true"})
    assert of_both.post("/settings/stop/", form).status_code == 302
    assert "Nothing was done" in of_both.get("/account/").text
    assert other.mission(mission)["status"] == "queued"


def test_no_template_or_script_makes_a_form_that_names_no_tenant(settings):
    files = [*settings.ASSETS.glob("templates/**/*.html"), *settings.ASSETS.glob("static/js/*.js")]
    assert files
    assert [file.name for file in files if 'name="csrfmiddlewaretoken"' in file.read_text()] == []
