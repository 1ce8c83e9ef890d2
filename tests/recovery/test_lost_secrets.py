import pytest
from cryptography.fernet import Fernet
from standardwebhooks import Webhook

from tenants import vault
from tenants.models import Connector, Secret
from tenants.notifications.models import Channel
from tests.health.test_doctor import doctor
from tests.people.helpers import journal, only, shown_once
from tests.support.missions import outcome
from tests.support.model import call, finish

PAGE = "/settings/secrets/"


@pytest.fixture
def lose_the_key(settings):
    return lambda: setattr(settings, "ENCRYPTION_KEY", Fernet.generate_key().decode())


def test_an_owner_is_led_to_each_lost_secret_and_work_goes_on(api, model, webhook, visit, lose_the_key):
    api.use(model, api_key="the-first-key")
    api.post("/channels", name="phone", kind="ntfy", topic="old", alerts=False, morning_report=False)
    model.work(call("call_webhook", connector="hook", payload={}), finish())
    mission, hook = api.launch(enabled=False), only(Connector).pk
    lose_the_key()
    assert outcome(api.go_on(mission)) == ("paused", "brain_error")
    found = api.get("/autonomy/status")["components"]
    assert [name for name, each in found.items() if each["state"] == "failed"] == ["secrets"]
    assert "the model’s key, the connector hook, the channel phone." in found["secrets"]["detail"]

    page = visit("/settings/")
    page.get_by_role("link", name="Enter them again").click()
    for what, secret in (("model’s key", "the-second-key"), ("hook", webhook.secret), ("phone", "not a topic")):
        page.get_by_label(what).fill(secret)
    page.keyboard.press("Enter")
    assert "Give a topic" in page.locator("[id$=-error]").inner_text()
    page.get_by_label("phone").fill("new")
    page.get_by_role("button", name="Save").click()
    page.get_by_text("Every secret can be read").wait_for()

    api.go_on(mission)
    api.decide(api.card(), "approve")
    assert outcome(api.go_on(mission)) == ("finished", "completed")
    (sent,) = webhook.received
    Webhook(webhook.secret).verify(sent.body, sent.headers)
    with api.scope():
        assert (vault.reveal("brain"), vault.reveal(only(Channel).secret_name)) == ("the-second-key", "ntfy.sh/new")
    assert only(Connector).pk == hook and len(journal(api.tenant, "secret.")) == 2


def test_only_a_lost_secret_is_replaced_and_only_by_who_could_add_it(api, webhook, signed_in, lose_the_key):
    owner, hook = signed_in(), only(Connector).secret_name
    with api.scope():
        program = Connector.objects.create(name="local", kind="mcp", command="KEY=$SECRET /bin/true").secret_name
        vault.store(program, "the-programs-key")
    sealed = only(Secret, name=hook).sealed
    assert "Nothing was changed" in owner.post(PAGE, {hook: "other", "make": hook}, follow=True).text
    assert only(Secret, name=hook).sealed == sealed

    lose_the_key()
    trial = api.post(f"/connectors/{only(Connector, name='hook').pk}/test")
    assert not trial["ok"] and PAGE in trial["detail"] and not webhook.received
    assert owner.post(PAGE, {program: "another-key"}).status_code == 403
    assert signed_in(administrator=True).post(PAGE, {program: "another-key"}).status_code == 302
    made = shown_once(owner.post(PAGE, {"make": hook}))
    with api.scope():
        assert (vault.reveal(hook), vault.unreadable()) == (made, set())


def test_the_doctor_goes_on_with_a_key_that_was_copied_wrongly(api, model, webhook, signed_in, settings):
    api.use(model, api_key="the-first-key")
    settings.KEEP_AWAKE = False
    settings.ENCRYPTION_KEY = settings.ENCRYPTION_KEY[:-5]
    assert "the connector hook" in doctor()["tenants"]["acme"]["components"]["secrets"]["detail"]
    answer = signed_in().post(PAGE, {"make": only(Connector).secret_name})
    assert "encryption key is malformed" in answer.text
