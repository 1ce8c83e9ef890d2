"""Lets the gateway answer under the public registries' names, so that a lock file works as it is.

Only this process's sandboxes trust the authority, and its key is thrown away once it has signed.
"""

import ssl
import tempfile
import threading
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

_VALID = datetime(2020, 1, 1, tzinfo=UTC), datetime(2120, 1, 1, tzinfo=UTC)
_SIGNS_CERTIFICATES = x509.KeyUsage(False, False, False, False, False, True, False, False, False)
_making = threading.Lock()


@dataclass(frozen=True)
class Identity:
    authority: str
    """The certificate that commands trust, as PEM."""
    context: ssl.SSLContext


def identity_for(hosts: tuple[str, ...]) -> Identity:
    with _making:
        return _identity_for(hosts)


@cache
def _identity_for(hosts: tuple[str, ...]) -> Identity:
    signer, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    issuer = x509.Name.from_rfc4514_string("CN=Autonomy package gateway authority")

    def signed(name: x509.Name, owner: ec.EllipticCurvePrivateKey, *more: tuple[x509.ExtensionType, bool]) -> bytes:
        draft = x509.CertificateBuilder(issuer, name, owner.public_key(), x509.random_serial_number())
        draft = draft.not_valid_before(_VALID[0]).not_valid_after(_VALID[1])
        for extension, is_critical in (
            (x509.BasicConstraints(ca=owner is signer, path_length=None), True),
            (x509.SubjectKeyIdentifier.from_public_key(owner.public_key()), False),
            (x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False),
            *more,
        ):
            draft = draft.add_extension(extension, is_critical)
        return draft.sign(signer, hashes.SHA256()).public_bytes(Encoding.PEM)

    names = x509.SubjectAlternativeName([x509.DNSName(host) for host in hosts])
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile(buffering=0) as chain:
        chain.write(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        chain.write(signed(x509.Name.from_rfc4514_string("CN=Autonomy package gateway"), key, (names, False)))
        context.load_cert_chain(chain.name)
    return Identity(signed(issuer, signer, (_SIGNS_CERTIFICATES, True)).decode(), context)
