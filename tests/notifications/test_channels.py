"""The URLs for Slack, Telegram, Discord and ntfy.sh are only parsed here. Nothing is sent beyond loopback."""

import pytest

from foundation.errors import Invalid
from journal.models import Event
from tenants import vault
from tenants.models import Role
from tenants.notifications import links, services, wire
from tenants.notifications.models import Channel
from tenants.notifications.outbox import Message
from tests.support.missions import LocalApi

TOKEN = "123456789:AAAbbbCCCdddEEEfffGGGhhh_III-jjjKKK"
FORMS = {
    "slack": {"webhook_url": "https://hooks.slack.com/services/T012/B345/abcDEF678"},
    "telegram": {"bot_token": TOKEN, "chat_id": "-100123"},
    "discord": {"webhook_url": "https://discord.com/api/webhooks/123456/abc_DEF-789"},
    "ntfy": {"topic": "night-owl_42"},
    "email": {"email": "dan+night@example.org"},
}
PARSED = {
    "slack": {"token_a": "T012", "token_b": "B345", "token_c": "abcDEF678", "mode": "hook", "channels": [None]},
    "telegram": {"bot_token": TOKEN, "targets": [(-100123, None)], "preview": False},
    "discord": {"webhook_id": "123456", "webhook_token": "abc_DEF-789", "flags": 4},
    "ntfy": {"topics": ["night-owl_42"], "mode": "cloud", "attach": None},
    "email": {"targets": [(False, "dan+night@example.org")], "smtp_host": "mail.example.org", "port": 587}
    | {"secure_mode": "starttls", "user": "me@example.org", "password": "p&ss +word"},
}


@pytest.fixture(autouse=True)
def mail_settings(settings):
    settings.SMTP_URL = "smtp://me%40example.org:p%26ss%20+word@mail.example.org"
    settings.MAIL_FROM = "autonomy@example.org"


@pytest.mark.parametrize("kind", FORMS)
def test_apprise_reads_from_the_url_what_was_typed(kind):
    (plugin,) = wire.client(services.apprise_url(kind, *services.read_form(kind, FORMS[kind])))
    assert {name: getattr(plugin, name) for name in PARSED[kind]} == PARSED[kind]


@pytest.mark.parametrize("kind", FORMS)
def test_no_typed_value_adds_a_parameter_a_host_or_a_recipient(kind):
    extras = [
        "?template=notes.json",
        "&to=x",
        "/more/more",
        "#x",
        "@other.example",
        ",b@example.org",
        " x",
        "%3F",
        "\nx",
    ]
    for field, good in FORMS[kind].items():
        for wrong in (*(good + extra for extra in extras), f"other.example/{good}", f"json://{good}", ""):
            with pytest.raises(Invalid) as refusal:
                services.read_form(kind, FORMS[kind] | {field: wrong})
            assert refusal.value.field == field


def test_secrets_stay_in_the_vault_and_channels_with_their_tenant_and_its_owners(offline_api, signed_in):
    api = offline_api
    made = [api.post("/channels", name=kind, kind=kind, **typed) for kind, typed in FORMS.items()]
    with api.scope():
        kept = f"{list(Channel.objects.values())} {list(Event.objects.values())}"
        assert vault.reveal(f"channel:{made[1]['id']}") == TOKEN
    shown = f"{made} {api.all('/channels')} {kept} {signed_in().get('/settings/notifications/').content}"
    assert not any(secret in shown for secret in ("abcDEF678", TOKEN, "abc_DEF-789", "night-owl_42"))
    assert api.refusal("POST", "/channels", name="ntfy", kind="ntfy", topic="x")[0] == 409
    assert api.refusal("POST", "/channels", name="x", kind="ntfy", topic="x", apprise_url="json://x")[0] == 422
    assert api.refusal("POST", "/channels", name="raw", kind="apprise", apprise_url="json://x")[0] == 403
    assert LocalApi(api.tenant, Role.OPERATOR).refusal("DELETE", f"/channels/{made[1]['id']}")[0] == 403
    assert LocalApi.of_new_tenant("other").refusal("DELETE", f"/channels/{made[1]['id']}")[0] == 404
    api.delete(f"/channels/{made[1]['id']}")
    with api.scope():
        assert not vault.holds(f"channel:{made[1]['id']}")


def test_a_models_text_is_no_mention_and_no_markup_on_discord(offline_api):
    with offline_api.scope():
        title, body = wire.as_sent("discord", Message("@here", "[a](b) <@&1> **x** x@everyone " + "y" * 5000, "/a_b/"))
    assert title == "@\u2060here"
    assert body.startswith("\\[a\\](b) \\<\u2060@\u2060&1\\> \\*\\*x\\*\\* x@\u2060everyone")
    assert (len(body) < 2000, body.endswith("/a_b/?tenant=acme")) == (True, True)


def test_mail_goes_through_the_instances_server_as_plain_text(offline_api, mail_server, flush, settings):
    server = mail_server()
    offline_api.post("/channels", name="mail", kind="email", email=" dan+night@example.org ")
    offline_api.run("<b>Größe</b>\rBcc: x@example.org", deliver_to="mail")
    flush()
    ((recipients, message),) = server.mails
    assert (recipients, message.get_content_type(), message["Bcc"]) == (["dan+night@example.org"], "text/plain", None)
    assert message["Subject"].endswith(": <b>Größe</b> Bcc: x@example.org")
    assert "The offline brain made this" in message.get_content()
    settings.SMTP_URL = ""
    assert "AUTONOMY_SMTP_URL" in offline_api.refusal("POST", "/channels", name="b", kind="email", email="a@b.org")[1]


def test_the_administrator_adds_a_raw_url_on_the_page_and_the_test_button_tells_what_happened(
    signed_in, sink, offline_api
):
    page, form = "/settings/notifications/", {"name": "raw", "kind": "apprise", "apprise_url": f"json://{sink.host}"}
    assert signed_in().post(page, form).status_code == 403
    administrator = signed_in(administrator=True)
    assert administrator.post(page, form | {"apprise_url": "nothing://x"}).status_code == 422
    assert administrator.post(page, form).status_code == 302
    button = f"{page}{offline_api.all('/channels')[0]['id']}/test/"
    assert b"Sent. It should arrive" in administrator.post(button, follow=True).content
    sink.status = 404
    assert b"Not sent." in administrator.post(button, follow=True).content
    assert [(each["status"], "404" in each["error"]) for each in offline_api.all("/notifications")] == [
        ("failed", True),
        ("sent", False),
    ]


def test_settings_warn_while_links_point_at_loopback(signed_in, settings, tmp_path):
    def warns():
        return b"opens only on this machine" in signed_in().get("/settings/notifications/").content

    settings.DATA_DIR = tmp_path
    assert warns()
    links.remember("http://192.0.2.7:8000")
    assert (links.base_url(), warns()) == ("http://192.0.2.7:8000", False)
    settings.PUBLIC_URL = "http://localhost:9000"
    assert warns()
    assert all(map(links.is_loopback, ["http://[::1]:80", "http://127.8.0.1", "https://a.localhost."]))
    assert not links.is_loopback("https://localhost.example.org")
