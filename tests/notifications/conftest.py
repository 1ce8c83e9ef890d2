from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from tenants.notifications import channels, sending
from tests.notifications.mail_server import MailServer
from tests.support.sink import Sink


@pytest.fixture
def phone(offline_api):
    """A sink that the administrator added as the channel `phone`."""
    with Sink() as sink:
        new = channels.NewChannel(name="phone", kind="apprise", apprise_url=f"json://{sink.host}/a-secret-path")
        with offline_api.scope():
            sink.channel = channels.add_channel(replace(offline_api.actor, is_administrator=True), new)
        yield sink


@pytest.fixture
def mail_server(settings):
    """Starts an SMTP server, and makes it the instance's."""

    def start(tls=None, host="127.0.0.1", login=""):
        server = servers.enter_context(closing(MailServer(tls)))
        settings.SMTP_URL, settings.MAIL_FROM = f"smtp://{login}{host}:{server.port}", "autonomy@example.org"
        return server

    with ExitStack() as servers:
        yield start


@pytest.fixture
def clock():
    with time_machine.travel(timezone.now()) as traveller:
        yield traveller


@pytest.fixture
def flush(clock):
    """Let some time pass, and then send what is due."""

    def after(**passed):
        clock.shift(timedelta(**passed or {"seconds": 25}))
        for thread in sending.send_due():
            thread.join()

    return after
