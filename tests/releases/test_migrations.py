"""What the kept data folders don't hold, written as 0.1.0 stored it."""

import json
import sqlite3
import tarfile
from contextlib import closing
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection
from django_scopes import scopes_disabled

from missions.models import Message, OwnBrain
from tests.releases.record import HERE
from tests.support.missions import outcome
from tests.support.model import finish, write
from tests.support.site import Site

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


def test_what_the_release_said_in_sentences_becomes_fields(tmp_path):
    with tarfile.open(HERE / "0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path / "data", filter="data")
    check = {"kind": "file", "path": "a.md", "when": "mission"}
    with closing(sqlite3.connect(tmp_path / "data/autonomy.sqlite3", isolation_level=None)) as db:
        for sql, *values in [
            ("missions_mission SET detail = ? WHERE reason = 'completed'", "Completed, but without a.md"),
            (
                "missions_mission SET settings = json_set(settings, '$.verification_hooks', json(?))",
                json.dumps([check]),
            ),
            ("missions_goal SET plan = 0, title = ?", "Make this check pass: a.md exists"),
            ("missions_goal SET caveats = ?", '["Did not pass afterwards: a.md exists."]'),
            ("missions_action SET status = 'skipped', result = ?", "Not run: it came after finish_goal."),
            ("journal_event SET text = ? WHERE kind = 'mission.finished'", "No goal succeeded. It gave up."),
            ("journal_event SET kind = 'changes.restored', data = ? WHERE kind = 'goal.done'", '{"changed": ["a"]}'),
        ]:
            db.execute(f"UPDATE {sql}", values)
        with closing(Site(tmp_path)) as site:
            site.run("tenant", "create", "other")

        def stored(what):
            return set(db.execute(f"SELECT {what}"))

        assert stored("phase, caveat FROM missions_mission WHERE text = 'Finished'") == {("checking", "without a.md")}
        assert stored("phase, caveat FROM missions_mission WHERE text = 'Waiting'") == {("working", "")}
        assert stored("restored_at IS NULL FROM missions_mission WHERE text = 'Finished'") == {(False,)}
        assert stored("repairs_check, repair_failed FROM missions_goal") == {(0, True)}
        assert stored("held_back FROM missions_action") == {("never_reached",)}
        assert stored("data ->> 'through_goals' FROM journal_event WHERE kind = 'mission.finished'") == {(1,)}
