"""Rewrites what 0.1.0 stored in the words of chat completions, and lifts its default limit on replies."""

from functools import cache

from django.db import migrations

BATCH = 500
OLD_DEFAULT_REPLY_TOKENS = 4096


def neutral(body, model):
    def opaque(fields, known, of_next):
        block = {key: value for key, value in fields.items() if key not in known}
        return (
            [{"kind": "opaque", "model": model(), "api": "chat", "block": block, "of_next": of_next}] if block else []
        )

    parts = opaque(body, ("role", "content", "tool_calls"), of_next=False)
    if body.get("content"):
        parts.append({"kind": "text", "text": body["content"]})
    for call in body.get("tool_calls") or ():
        parts += opaque(call, ("id", "type", "function"), of_next=True)
        parts.append({"kind": "call", "id": call["id"], **call["function"]})
    return {"role": body["role"], "parts": parts}


def rewrite_messages(apps, schema_editor):
    messages, charges = apps.get_model("missions", "Message").objects, apps.get_model("tenants", "Charge").objects

    @cache
    def last_models():
        """A message did not say which model wrote it. A wrong guess only costs its reasoning."""
        return dict(charges.filter(purpose="work").order_by("at").values_list("mission_id", "model").iterator())

    after = ""
    while batch := list(
        messages.filter(pk__gt=after).select_related("goal").only("body", "goal__mission_id").order_by("pk")[:BATCH]
    ):
        for message in batch:
            message.body = neutral(message.body, lambda goal=message.goal: last_models().get(goal.mission_id, ""))
        table = schema_editor.quote_name(messages.model._meta.db_table)
        body = messages.model._meta.get_field("body")
        with schema_editor.connection.cursor() as cursor:  # many times faster than bulk_update's CASE
            rows = [(body.get_db_prep_save(each.body, schema_editor.connection), each.pk) for each in batch]
            cursor.executemany(f"UPDATE {table} SET body = %s WHERE id = %s", rows)
        after = batch[-1].pk


def is_hosted(url, model):
    from genai_prices.data_snapshot import get_snapshot

    try:
        get_snapshot().find_provider_model(model, None, None, None)
    except LookupError:
        return url.startswith("https:")
    return True


def make_room(apps, schema_editor):
    """The old default was stored as if the owner had chosen it. It stays where nothing says that the model has more."""
    for own in apps.get_model("missions", "OwnBrain").objects.all():
        given = own.provider
        has_default = given["kind"] == "openai-compatible" and given["max_output_tokens"] == OLD_DEFAULT_REPLY_TOKENS
        if has_default and is_hosted(given["base_url"], given["model"]):
            given["max_output_tokens"] = None
            own.save()
    # What a provider refused on chat completions says nothing of its own API. The rest is learnt again for nothing.
    for known in apps.get_model("missions", "KnownModel").objects.filter(api_url__startswith="https:"):
        known.traits |= {"rejected": [], "calls": "", "missed_calls": 0}
        known.save()


class Migration(migrations.Migration):
    dependencies = [("missions", "0002_todays_models"), ("tenants", "0002_todays_models")]
    operations = [migrations.RunPython(rewrite_messages), migrations.RunPython(make_room)]
