"""Messages that carry deliverables, and e-mail over STARTTLS. Nothing is sent beyond loopback."""

import base64
import gzip
import zlib
from dataclasses import replace

import docx
import openpyxl
import pytest

from foundation.db import write as transaction
from foundation.guardrails import Policy
from missions.tools.documents.screening import first_hit
from missions.tools.plain_text import Unreadable
from missions.workspace.packages.certificates import identity_for
from tenants import vault
from tenants.notifications import attachments, outbox, services, wire
from tenants.notifications.models import Channel
from tests.notifications.test_channels import FORMS
from tests.pure.samples import pdf, saved
from tests.support.model import finish, write

SECRET = "correct_horse*battery&9"
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 20
LOGIN = "me:p%26ssword-1@"


@pytest.fixture
def trusted(tmp_path, monkeypatch):
    """The TLS of a server named localhost, signed by an authority that this process trusts."""
    identity = identity_for(("localhost",))
    (tmp_path / "authority.pem").write_text(identity.authority)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    return identity.context


def last_mail(server):
    mail = server.mails[-1][1]
    files = {part.get_filename(): part.get_payload(decode=True) for part in mail.iter_attachments()}
    return mail.get_body().get_content(), files


def test_the_password_and_the_mail_go_only_to_a_server_with_the_right_certificate(
    offline_api, mail_server, trusted, monkeypatch
):
    def attempt(tls, host="localhost"):
        server = mail_server(tls, host, LOGIN)
        channel = offline_api.all("/channels") or [
            offline_api.post("/channels", name="m", kind="email", email="a@b.org")
        ]
        answer = offline_api.post(f"/channels/{channel[0]['id']}/test")
        assert answer["ok"] == bool(server.mails) and "p&ssword" not in answer["detail"]
        return server.logins, answer["ok"]

    assert attempt(trusted) == ([("p&ssword-1", "encrypted")], True)
    assert attempt(None) == ([("p&ssword-1", "clear")], True)  # a relay on this machine that has no STARTTLS
    stranger = identity_for(("localhost", "stranger.invalid")).context
    assert attempt(stranger) == attempt(trusted, "127.0.0.1") == ([], False)  # an unknown authority, and another name
    monkeypatch.setattr(services, "_LOOPBACK", ())  # as for any other host
    assert attempt(trusted)[0] == [("p&ssword-1", "encrypted")]
    assert attempt(None) == attempt(stranger) == ([], False)


def test_a_result_carries_its_frozen_main_file_once_the_channel_is_set_to(api, model, mail_server, trusted, flush):
    server = mail_server(trusted, "localhost", LOGIN)
    channel = api.post("/channels", name="mail", kind="email", email="a@example.org")
    model.work(write("out/Größe.md", "Größe\n" * 1000), write("b.md"), finish(files=["out/Größe.md", "b.md"]))
    api.run(deliver_to="mail")
    flush()
    assert (channel["attach_deliverable"], last_mail(server)[1]) == (False, {})

    assert api.patch(f"/channels/{channel['id']}", attach_deliverable=True)["attach_deliverable"]
    mission = api.run(deliver_to="mail")
    (api.root(mission) / "out/Größe.md").write_text("Changed since")
    flush()
    text, files = last_mail(server)
    assert files == {"Größe.md": "Größe\n".encode() * 1000} and "Withheld" not in text

    server.most_bytes = 5000
    api.run("Sizes", deliver_to="mail")
    flush()
    text, files = last_mail(server)
    assert (
        files == {} and "Withheld: out/Größe.md of “Sizes”, because the service did not take the message with" in text
    )
    assert len(server.mails) == 3 and {how for _, how in server.logins} == {"encrypted"}


def test_a_message_for_many_missions_says_which_files_it_withholds_and_why(api, model, phone, flush, monkeypatch):
    def mission(title, content, **settings):
        model.work(finish(files=["a.md"]))
        return api.run(title, files={"a.md": content}, **settings)["id"]

    def send(*ids, meanwhile=lambda: None):
        with api.scope(), transaction():
            outbox.queue(Channel.objects.all(), "report", outbox.Message("Morning", "Long. " * 900, files_of=ids))
        meanwhile()
        flush()
        sent = phone.received[-1].payload
        files = {each["filename"]: base64.b64decode(each["base64"]) for each in sent["attachments"]}
        return files, [line.partition("a.md of ")[2] for line in sent["message"].splitlines() if "Withheld" in line]

    def store_secret():
        with api.scope(), transaction():
            vault.store("late", SECRET)

    def follow_up_and_delete():
        model.work(write("a.md", "Newer"), finish(files=["a.md"]))
        api.post(f"/missions/{one}/follow-up", text="Again")
        api.go_on(one)
        api.delete(f"/missions/{two}")

    monkeypatch.setattr(attachments, "MAX_FILES", 2)
    monkeypatch.setitem(services.SERVICES, "apprise", replace(services.SERVICES["apprise"], file_bytes=1_000_000))
    api.patch(f"/channels/{phone.channel.id}", attach_deliverable=True)
    one, two, half = mission("One", "1" * 600_000), mission("Two", "2"), mission("Half", "3" * 600_000)
    leaky, large = mission("Leaky", f"It is {SECRET}"), mission("Large", "4" * 1_000_001)
    assert send(leaky, large, one, half, two, one, api.launch(start=False), meanwhile=store_secret) == (
        {"a.md": b"1" * 600_000, "2-a.md": b"2"},
        [
            "“Leaky”, because it holds a stored secret.",
            "“Large”, because it is larger than 1 MB.",
            "“Half”, because a message carries at most 1 MB.",
        ],
    )
    assert send(two, one, leaky)[1] == ["“Leaky”, because a message carries at most 2 files."]
    assert send(one, two, meanwhile=follow_up_and_delete) == (
        {},
        ["“One”, because its mission has handed over again since.", "“Two”, because its mission was deleted."],
    )
    shared = mission("Shared", "Otters", workspace="shelf")
    assert any(each["deliverables"] for each in api.all("/journal?q=otters"))
    assert send(shared, meanwhile=lambda: api.delete("/workspaces/shelf")) == ({}, ["“Shared”, because it is gone."])
    assert api.all("/journal?q=otters") == []
    assert send(one, meanwhile=lambda: api.patch(f"/channels/{phone.channel.id}", attach_deliverable=False)) == ({}, [])


def test_a_secret_is_found_wherever_a_file_holds_it():
    def word(*runs, comments=""):
        document = docx.Document()
        document.core_properties.comments, paragraph = comments, document.add_paragraph()
        for place, run in enumerate(runs):
            paragraph.add_run(run).bold = bool(place % 2)
        return saved(document)

    def workbook(value):
        book = openpyxl.Workbook()
        book.active.append(["Rain", 4111.111111111111])
        hidden = book.create_sheet()
        hidden.sheet_state, hidden["A1"] = "veryHidden", value
        return saved(book)

    def kind_in(name, content):
        policy = Policy(secrets=(SECRET,), blocked_phrases=("Project Falcon", "style"), mask_cards=True)
        hit = first_hit(name, content, policy, lambda: False)
        return hit and hit.kind

    plain_pdf = pdf([(20, 200, "Rain")])
    packed = b"99 0 obj<</Filter/FlateDecode>>stream\n%b\nendstream endobj\n" % zlib.compress(SECRET.encode() * 3)
    files = {
        "split.docx": (word(SECRET[:9], SECRET[9:]), "secret"),
        "properties.docx": (word("Rain", comments=SECRET), "secret"),
        "phrase.docx": (word("Pro", "ject fal", "con"), "phrase"),
        "whole.docx": (word(f"It is {SECRET}"), "secret"),
        "clean.docx": (word("Rain"), None),
        "formula.xlsx": (workbook(f'=LEN("{SECRET}")'), "secret"),
        "clean.xlsx": (workbook("Snow"), None),
        "page.pdf": (pdf([(20, 200, f"It is {SECRET}")]), "secret"),
        "embedded.pdf": (plain_pdf + packed, "secret"),
        "clean.pdf": (plain_pdf, None),
        "windows.txt": (SECRET.encode("utf-16"), "secret"),
        "page.html": (SECRET.replace("&", "&amp;").encode(), "secret"),
        "key.txt": (b"ghp_" + b"a1B2c3D4e5F6" * 3, "key"),
        "card.csv": (b"card\n4111 1111 1111 1111", "card"),
        "noted.png": (PNG + SECRET.encode(), "secret"),
        "clean.png": (PNG, None),
        f"{SECRET}.md": (b"Rain", "secret"),
    }
    assert {name: kind_in(name, content) for name, (content, _) in files.items()} == {
        name: kind for name, (_, kind) in files.items()
    }
    for name, content in {"a.gz": gzip.compress(SECRET.encode()), "a.pdf": b"%PDF-1.4 broken"}.items():
        with pytest.raises(Unreadable):
            kind_in(name, content)


def test_the_setting_is_on_the_page_and_refused_where_the_service_takes_no_files(offline_api, signed_in):
    api, owner, page = offline_api, signed_in(), "/settings/notifications/"
    slack = {"name": "slack", "kind": "slack", **FORMS["slack"]}
    status, why = api.refusal("POST", "/channels", attach_deliverable=True, **slack)
    assert status == 422 and "takes no files" in why
    assert api.refusal("PATCH", f"/channels/{api.post('/channels', **slack)['id']}", attach_deliverable=True)[0] == 422
    assert "Attach the main deliverable" not in owner.get(page).text
    owner.post(page, {"name": "ntfy", "kind": "ntfy", "attach_deliverable": "true", **FORMS["ntfy"]})
    channel = api.all("/channels")[1]
    assert channel["attach_deliverable"] and "up to 5 files and 2 MB" in owner.get(page).text
    owner.post(f"{page}{channel['id']}/", {"attach_deliverable": "false"})
    assert not api.all("/channels")[1]["attach_deliverable"]
    urls = {"json://127.0.0.1": True, "slack://T012/B345/abcDEF678": False, "gotify://127.0.0.1/token": False}
    assert {url: wire.takes_files(url) for url in urls} == urls  # they are only parsed
