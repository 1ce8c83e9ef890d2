"""What the kept data folders don't hold, written as 0.1.0 stored it."""

import json
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection
from django_scopes import scopes_disabled

from missions.models import Message, OwnBrain
from tests.support.missions import outcome
from tests.support.model import finish, write

NEUTRAL = import_module("missions.migrations.0003_neutral_conversation")
SIGNED = {"extra_content": {"google": {"thought_signature": "c2ln"}}}


def test_a_waiting_conversation_is_sent_on_as_it_was_stored_with_its_reasoning(api, model):
    model.work(write("a.md"), finish())
    mission = api.run(level="suggest")
    function = {"name": "write_file", "arguments": json.dumps({"path": "a.md", "content": "text\n"})}
    released = {
        "role": "assistant",
        "content": "On it.",
        "reasoning_details": [{"type": "reasoning.text", "text": "Hm.", "signature": "c2ln"}],
        "tool_calls": [{"id": "call_0_0", "type": "function", "function": function, **SIGNED}],
    }
    with scopes_disabled():
        Message.objects.update(body=released)
        NEUTRAL.rewrite_messages(apps, SimpleNamespace(connection=connection, quote_name=connection.ops.quote_name))
    api.decide(api.card(), "approve")
    assert outcome(api.go_on(mission)) == ("finished", "completed")
    assert model.asked("work")[-1].messages[2] == released


@pytest.mark.parametrize(
    ("stored", "then"),
    [
        ({"base_url": "https://models.example/v1", "max_output_tokens": 4096}, None),
        ({"model": "claude-opus-5-6", "max_output_tokens": 4096}, None),
        ({"model": "claude-opus-5-6", "max_output_tokens": 2000}, 2000),
        ({"max_output_tokens": 4096}, 4096),
    ],
)
def test_the_old_default_limit_is_lifted_for_a_hosted_model(api, model, stored, then):
    with api.scope():
        OwnBrain.objects.update(provider=model.provider(**stored))
        with scopes_disabled():
            NEUTRAL.make_room(apps, None)
    assert api.get("/autonomy/config")["brain_provider"]["max_output_tokens"] == then
