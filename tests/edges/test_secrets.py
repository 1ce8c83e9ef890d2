"""Made-up keys in every place that holds one, echoed by everything that can, and looked for everywhere."""

import io
import logging
import zipfile
from dataclasses import replace
from datetime import timedelta

import time_machine
from django.conf import settings as django_settings
from django.utils import timezone

from foundation.guardrails import Policy, mask
from missions.models import Action, Approval, Goal, Mission
from nightshift.health import status
from tenants.logs import MaskingFormatter
from tenants.notifications import channels, sending
from tests.pages.access_table import PARAMETERS, ROUTES
from tests.support.model import Error, call, finish, say, write
from tests.support.sink import Sink

# In no well-known format, so only their being stored can get them masked.
BRAIN, CONNECTOR, CHANNEL, INSTANCE = KEYS = [f"planted{name}Zq83kfW2m" for name in ("Brn", "Con", "Chn", "Env")]
MARKER = "masked: a stored secret"


def text_of(response):
    content = response.getvalue()
    if not content.startswith(b"PK"):
        return content.decode(errors="replace")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return "".join(name + archive.read(name).decode(errors="replace") for name in archive.namelist())


def test_the_token_or_password_of_a_secret_address_is_masked_alone_but_no_plain_word():
    stored = ("T012/B345/Zq83kfW2mZq83kfW2mZq83kf", "postgres://me:p%40ss.Word9@db/x", "postgres://me:autonomy@db/x")
    masked = mask("Zq83kfW2mZq83kfW2mZq83kf, p@ss.Word9, autonomy", Policy(secrets=stored))[0]
    assert masked == f"[{MARKER}], [{MARKER}], autonomy"


def test_a_planted_key_is_shown_nowhere(offline_api, model, sink, signed_in, settings, caplog):
    api, echo = offline_api, f"The keys are {' and '.join(KEYS)}."
    settings.OPENAI_API_KEY = INSTANCE
    settings.INSTANCE_SECRETS = (*django_settings.INSTANCE_SECRETS, INSTANCE)
    caplog.handler.setFormatter(MaskingFormatter())
    api.use(model, api_key=BRAIN)
    api.post("/connectors", name="hook", kind="webhook", url=f"{sink.url}/hook", secret=CONNECTOR)
    sink.body = echo.encode()
    with Sink() as phone:
        new = channels.NewChannel(name="phone", kind="apprise", apprise_url=f"json://me:{CHANNEL}@{phone.host}/")
        with api.scope():
            channels.add_channel(replace(api.actor, is_administrator=True), new)

        model.plan(f"Say {echo}")
        model.on |= {"actions": Error(400, echo), "narrative": Error(400, echo)}
        hook = call("call_webhook", connector="hook", payload={"text": "hello"})
        model.work(say(echo) + hook, write("keys.md", echo), call("read_file", path=BRAIN), finish(echo))
        api.run(f"Repeat {echo}", rules="allow call_webhook hook", deliver_to="phone")
        model.work(say(echo) + call("ask_human", question=echo))
        api.post(f"/missions/{api.run('Ask')['id']}/messages", text=echo)
        model.on["plan"] = Error(401, echo)
        api.run("Fail")
        with time_machine.travel(timezone.now() + timedelta(minutes=1)):
            for thread in sending.send_due():
                thread.join()
    assert model.requests[0].headers["authorization"] == f"Bearer {BRAIN}"

    owner, shown = signed_in(administrator=True), {}
    with api.scope():
        logging.getLogger(__name__).error("A library says: %s", echo)
        kinds = {"mission_id": Mission, "goal_id": Goal, "action_id": Action, "card_id": Approval}
        many = {name: list(kind.objects.values_list("pk", flat=True)) for name, kind in kinds.items()}
        many["event_id"] = [event["id"] for event in api.all("/journal") if MARKER in str(event)][:5]
        values = {name: find() for name, find in PARAMETERS.items() if name not in {*many, "approval_id"}}
    first = {name: min(ids) for name, ids in many.items()} | {"approval_id": min(many["card_id"]), "path": "keys.md"}
    urls = {
        route.format(**values | first | {name: each}) for route in ROUTES for name, ids in many.items() for each in ids
    }
    for url in sorted(urls | {"/journal/export/?format=csv"}):
        shown[url] = text_of(owner.get(url, headers={"Authorization": f"Bearer {api.token}"}))
    shown["the export"] = text_of(owner.post("/settings/data/export/"))
    shown["a tick"] = text_of(api.request("POST", "/autonomy/tick"))
    status.write_at_start()
    shown |= {
        "status.json": status.status_file().read_text(),
        "the log": caplog.text,
        "the prompts": str([request.body for request in model.requests]),
        "the notifications": str([delivery.body for delivery in phone.received]),
    }

    assert {place: key for place, text in shown.items() for key in KEYS if key in text} == {}
    echoed_in = (
        "the log",
        "the prompts",
        "the notifications",
        "/journal/",
        "the export",
        "/journal/",
        "/inbox/",
        "/v1/missions",
    )
    assert [place for place in echoed_in if MARKER not in shown[place]] == []


def test_a_secret_that_is_a_word_of_the_settings_is_named_as_the_cause(api, sink):
    api.post("/connectors", name="odd", kind="webhook", url=sink.url, secret="completion_promise")
    status, why = api.refusal("POST", "/missions", text="Go")
    assert (status, "stored secret" in why) == (422, True)
