"""Where the page and the OPC UA server listen. Anywhere but on loopback takes encryption and a login."""

from importlib.util import find_spec
from ipaddress import IPv4Address
from typing import Self

from pydantic import Field, model_validator

from titerwatch.drivers.settings import ConfigPath, Settings


class ServerSettings(Settings):
    """The keys that `web` and `opcua` share."""

    host: IPv4Address = IPv4Address("127.0.0.1")
    certificate: ConfigPath | None = None
    private_key: ConfigPath | None = None

    @model_validator(mode="after")
    def _require_encryption(self) -> Self:
        """Refuse half a certificate, and a host that other computers can reach without one."""
        if bool(self.certificate) != bool(self.private_key):
            raise ValueError("give certificate and private_key together")
        if not self.host.is_loopback and not self.certificate:
            raise ValueError(
                "other computers can reach this host: give certificate and private_key, to protect passwords"
            )
        return self

    @property
    def needs_login(self) -> bool:
        """Whether even reading needs a login. A change always does."""
        return self.certificate is not None

    def mistakes(self) -> dict[str, str]:
        """Return the fix for each key that names a missing file."""
        paths = {"certificate": self.certificate, "private_key": self.private_key}
        return {key: f"{path} does not exist" for key, path in paths.items() if path and not path.is_file()}


class Web(ServerSettings):
    """The keys of the live page. With port 0, the system picks a free one."""

    port: int = Field(default=8700, ge=0, le=65535)
    title: str = "titerwatch"


class OpcUa(ServerSettings):
    """The keys of the daemon's own OPC UA server."""

    port: int = Field(default=4840, ge=1, le=65535)
    trusted: ConfigPath | None = None  # a file or a folder with the certificates of the only clients that may connect

    @model_validator(mode="after")
    def _require_certificate(self) -> Self:
        """Refuse a trust list without encryption, where no client would have to show a certificate."""
        if self.trusted and not self.certificate:
            raise ValueError("clients show their certificates only to a server that has one: give certificate too")
        return self

    def mistakes(self) -> dict[str, str]:
        """Return the fix for each key that names a missing file, and for a missing OPC UA library."""
        fixes = super().mistakes()
        if self.trusted and not self.trusted.exists():
            fixes["trusted"] = f"{self.trusted} does not exist"
        if not find_spec("asyncua"):
            fixes["port"] = 'it needs the extra: pip install ".[opcua]"'
        return fixes
