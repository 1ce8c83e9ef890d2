import pytest
from playwright.sync_api import expect

from missions.models import Approval, Mission
from nightshift.instance.deletion import finish_deletions
from nightshift.sample.story import SCENES, TO_UNDO
from tenants.models import Charge, PastSpend, Tenant, Token
from tenants.scoping import across_tenants, in_tenant
from tests.support.loopback import eventually
from tests.support.missions import run_due


def sample():
    return Tenant.objects.get(slug__startswith="sample.")


def test_a_newcomer_sees_the_inbox_an_undo_and_a_report_and_then_removes_it_all(visit):
    page = visit("/")
    page.get_by_role("button", name="Play a sample night").click()
    expect(page.locator("#under-way")).to_be_visible()
    run_due()
    work = page.locator("#work")  # with no reload
    expect(work.locator(".opening")).to_contain_text(["Support this week"])
    expect(work.locator("ins")).to_contain_text("$49")
    expect(work.get_by_alt_text("sign-ups.svg")).to_be_visible()

    def follow(step):
        page.goto("/")
        page.get_by_role("link", name=step).click()
        expect(page.locator("#sample-banner")).to_contain_text("Demo")

    follow("Undo a change")
    with in_tenant(sample()):
        pricing = Mission.objects.get(text=TO_UNDO.text).workspace.root / "pricing.md"
    assert "$49" in pricing.read_text()
    page.get_by_role("button", name="Undo").first.click()
    expect(page.get_by_role("button", name="Redo").first).to_be_visible()
    assert pricing.read_text() == TO_UNDO.files["pricing.md"]

    follow("Decide a card")
    expect(page.locator("#agent-says")).to_contain_text("[scripted] Two changes")
    page.get_by_role("button", name="Approve", exact=True).click()
    expect(page.locator("#waiting")).to_have_text("1")
    run_due()

    follow("Read the morning report")
    expect(page.locator(".attention")).to_contain_text("failed at “Read the churn figures”")
    expect(page.locator("#report")).to_contain_text("“Add 2.4 to the changelog” is done")

    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Remove it").click()
    expect(page.get_by_role("heading", name="Your first night")).to_be_visible()
    eventually(lambda: finish_deletions() or not Tenant.objects.filter(slug__startswith="sample.").exists())
    assert not pricing.exists()
    assert not PastSpend.objects.exists()


@pytest.fixture
def player(signed_in, model, settings):
    """The administrator has a model, which the sample must leave alone."""
    settings.OPENAI_BASE_URL, settings.OPENAI_API_KEY, settings.MODEL = f"{model.url}/v1", "key", "gpt-4o"
    client = signed_in(administrator=True)
    client.post("/sample/", follow=True)
    run_due()
    return client


def test_the_sample_is_played_once_spends_nothing_and_starts_nothing_else(player, model, offline_api):
    for path in ("/launch/", "/schedules/new/", "/settings/tokens/", "/settings/model/", "/sample/"):
        seen = player.post(path, {"text": "Mine", "name": "mine", "role": "viewer"}, follow=True).text
        assert "only plays its script" in seen
    assert sample().slug not in player.get("/instance/").text
    assert "sample-banner" not in player.get(f"/?tenant={offline_api.tenant.slug}").text
    player.post("/sample/remove/")  # in a real tenant, this removes nothing
    assert "sample-banner" in player.post("/sample/", follow=True).text
    assert Tenant.objects.filter(deleted_at=None).count() == 2
    with across_tenants():
        assert Mission.objects.count() == len(SCENES)
        assert set(Charge.objects.values_list("model", "amount", "on_allowance")) == {("sample script", 0, False)}
        assert not Token.objects.filter(tenant=sample()).exists()
    assert model.requests == []


def test_the_script_does_not_claim_a_change_that_was_rejected(player):
    with in_tenant(sample()):
        card = Approval.objects.get(title="Edit CHANGELOG.md")
        player.post(f"/inbox/{card.pk}/", {"version": card.version, "decision": "reject"})
        run_due()
        assert Mission.objects.get(pk=card.mission_id).reason == "failed"
