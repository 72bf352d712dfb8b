"""A new certificate, signing key and token for each cluster."""

import ipaddress
import secrets
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from schedlab.backends.embedded.flags import CONTROLLERS
from schedlab.files import write_atomic


def _new_key(path: Path) -> ec.EllipticCurvePrivateKey:
    key = ec.generate_private_key(ec.SECP256R1())
    pem = key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
    write_atomic(path, pem.decode())
    return key


def write_credentials(folder: Path) -> str:
    """Write ca.crt (self-signed, for loopback), its key, and the accounts. Return the token."""
    key = _new_key(folder / "server.key")
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "schedlab")])
    loopback = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=365))
        .add_extension(x509.SubjectAlternativeName([loopback]), critical=False)
        .sign(key, hashes.SHA256())
    )
    write_atomic(folder / "ca.crt", certificate.public_bytes(serialization.Encoding.PEM).decode())
    _new_key(folder / "accounts.key")
    token = secrets.token_urlsafe(32)
    users = f"{token},student,student,system:masters\n{token}{CONTROLLERS},{CONTROLLERS},1\n"
    write_atomic(folder / "tokens.csv", users)
    return token
