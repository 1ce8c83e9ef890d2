"""A real SMTP server on loopback. It would take a password in the clear, so that a test can see one that is sent so."""

import email
import email.policy

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.loopback import free_port


class MailServer:
    def __init__(self, tls=None):
        self.port, self.mails, self.logins, self.most_bytes = free_port(), [], [], 20_000_000
        options = {"tls_context": tls, "authenticator": self._log_in, "auth_require_tls": False}
        self._controller = Controller(self, "127.0.0.1", self.port, server_hostname="localhost", **options)
        self._controller.start()

    def _log_in(self, server, session, envelope, mechanism, given):
        self.logins.append((given.password.decode(), "encrypted" if session.ssl else "clear"))
        return AuthResult(success=True)

    async def handle_DATA(self, server, session, envelope):
        if len(envelope.content) > self.most_bytes:
            return "552 Too large"
        self.mails.append((envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default)))
        return "250 OK"

    def close(self):
        self._controller.stop()
