"""Read certificates and keys in PEM or DER, whatever their files are called, and decide which peers are trusted."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

from titerwatch.core.errors import TiterwatchError

MAX_BYTES = 2**20  # of one file
_PEM_MARK = b"-----BEGIN "


class Identity(NamedTuple):
    """A certificate and its key, both in DER."""

    certificate: bytes
    private_key: bytes
    application_uri: str | None  # the one that the certificate names


def read_identity(certificate_path: Path, key_path: Path) -> Identity:
    """Return a certificate and its key, or refuse a pair that OPC UA cannot use."""
    certificate, key = _read_certificates(certificate_path)[0], _read_key(key_path)
    if certificate.public_key() != key.public_key():
        raise TiterwatchError(f"{key_path} is not the key of {certificate_path}")
    uris = [
        uri
        for extension in certificate.extensions
        if isinstance(extension.value, x509.SubjectAlternativeName)
        for uri in extension.value.get_values_for_type(x509.UniformResourceIdentifier)
    ]
    der = serialization.Encoding.DER
    return Identity(
        certificate.public_bytes(der),
        key.private_bytes(der, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
        application_uri=uris[0] if uris else None,
    )


class TrustList:
    """The certificates in one file or folder. They are read at each use, so that a change needs no restart.

    A peer's own certificate must be there. That of its issuer is not enough.
    """

    def __init__(self, path: Path) -> None:
        self._path = path

    def objection(self, peer: x509.Certificate) -> str | None:
        """Return why a peer's certificate is not trusted; or None, if it is."""
        thumbprint = peer.fingerprint(hashes.SHA1()).hex()  # OPC UA's tools show this one
        named = f"the certificate {peer.subject.rfc4514_string()!r}, with the thumbprint {thumbprint},"
        if peer not in self._certificates():
            return f"{named} is not in {self._path}"
        start, end = peer.not_valid_before_utc, peer.not_valid_after_utc
        if not start <= datetime.now(UTC) <= end:
            return f"{named} is valid only from {start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} UTC"
        return None

    def _certificates(self) -> Iterator[x509.Certificate]:
        """Yield the certificates. A file that holds none, such as a note, trusts nobody and shuts nobody out."""
        for path in filter(Path.is_file, [self._path, *self._path.glob("*")]):
            try:
                yield from _read_certificates(path)
            except TiterwatchError:
                continue


def _read_certificates(path: Path) -> list[x509.Certificate]:
    """Return the certificates in a file, of which there is at least one."""
    content = _content(path)
    try:
        if _PEM_MARK in content:
            return x509.load_pem_x509_certificates(content)
        return [x509.load_der_x509_certificate(content)]
    except (ValueError, x509.InvalidVersion) as error:
        raise TiterwatchError(f"{path} holds no certificate, in PEM or DER") from error


def _read_key(path: Path) -> RSAPrivateKey:
    """Return the private key in a file."""
    content = _content(path)
    load = serialization.load_pem_private_key if _PEM_MARK in content else serialization.load_der_private_key
    try:
        key = load(content, password=None)
    except TypeError as error:
        raise TiterwatchError(f"{path} has a passphrase; `openssl pkey` writes a copy with none") from error
    except ValueError as error:
        raise TiterwatchError(f"{path} holds no private key, in PEM or DER") from error
    if not isinstance(key, RSAPrivateKey):
        raise TiterwatchError(f"{path} is not an RSA key, which OPC UA's encryption needs")
    return key


def _content(path: Path) -> bytes:
    """Return the start of a file, which is all of any certificate or key."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES)
    except OSError as error:
        raise TiterwatchError(f"cannot read {path}: {error.strerror}") from error
