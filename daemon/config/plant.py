"""The keys of `plant`: the control system's own OPC UA server, and the tags that are read and written there."""

import re
from importlib.util import find_spec
from ipaddress import ip_address
from typing import Annotated, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PositiveFloat, model_validator

from titerwatch.daemon.outputs.secrets import WithSecret
from titerwatch.drivers.settings import ConfigPath

BATCH, PHASE, SAMPLED = EVENTS = "Batch", "Phase", "Sampled"
SET_POINT = "SetPoint"  # any other name under `read` is a process variable
MAX_TAGS = 1000  # that are read, and that are written
_TAG = re.compile(r"(ns=\d{1,4};|nsu=[^;]+;)?(i=\d{1,10}|[sgb]=.{1,4096})")
_NAME = re.compile(r"\w([\w .-]{0,62}\w)?")


class Input(NamedTuple):
    """What a tag is read as: one of a monitor's `EVENTS`, an analyte's set point, or a process variable."""

    monitor: str
    name: str
    analyte: str = ""  # of a set point

    @classmethod
    def at(cls, path: str) -> Self:
        """Return the input that a key of `read` names."""
        owner, _, name = path.rpartition("/")
        monitor, _, analyte = owner.partition("/")
        return cls(monitor, name, analyte)

    @property
    def is_variable(self) -> bool:
        """Whether it is a process variable."""
        return self.name not in (*EVENTS, SET_POINT)


def _server_address(url: str) -> str:
    """Return the address, or refuse one that is incomplete or could carry a password into logs and the journal."""
    parts = urlsplit(url)
    if "@" in parts.netloc:
        raise ValueError("give only the server's address; credentials go in username and secret_env or secret_file")
    if parts.scheme != "opc.tcp" or not parts.hostname or not parts.port:
        raise ValueError("write it as opc.tcp://HOST:PORT")
    return url


def _node_id(tag: str) -> str:
    """Return a tag's node id, or refuse a text that is none."""
    if not _TAG.fullmatch(tag):
        raise ValueError('write the node id as "ns=2;s=NAME", "ns=2;i=1001" or "nsu=NAMESPACE;s=NAME"')
    return tag


def _of_inputs(tags: dict[str, str]) -> dict[str, str]:
    """Return the keys of `read`, or refuse one that names no input."""
    for path in tags:
        monitor, name, analyte = Input.at(path)
        is_about_set_point = analyte or name.casefold() == SET_POINT.casefold()
        if is_about_set_point and not (analyte and name == SET_POINT):
            raise ValueError(f"write {path!r} as MONITOR/ANALYTE/{SET_POINT}, or as MONITOR/NAME for a variable")
        if not monitor or not _NAME.fullmatch(name):
            raise ValueError(f"write {path!r} as MONITOR/NAME, with Batch, Phase, Sampled or a variable's name")
        if name not in EVENTS and name.title() in EVENTS:
            raise ValueError(f"write {path} as {monitor}/{name.title()}")
    return tags


def _each_written_once(tags: dict[str, str]) -> dict[str, str]:
    """Return the keys of `write`, or refuse two that would overwrite each other."""
    paths: dict[str, str] = {}
    for path, tag in tags.items():
        if paths.setdefault(tag, path) != path:
            raise ValueError(f"{paths[tag]} and {path} both go to {tag}; give each a tag of its own")
    return tags


Tags = Annotated[dict[str, Annotated[str, AfterValidator(_node_id)]], Field(max_length=MAX_TAGS)]


class Plant(WithSecret):
    """Where the control system is, and its tags by our paths. The secret is the user's password."""

    url: Annotated[str, AfterValidator(_server_address)]
    read: Annotated[Tags, AfterValidator(_of_inputs)] = Field(default={})
    write: Annotated[Tags, AfterValidator(_each_written_once)] = Field(default={})
    phases: dict[int, Annotated[str, Field(max_length=100)]] = Field(default={})  # where the phase's tag has a number
    username: str | None = None
    certificate: ConfigPath | None = None
    private_key: ConfigPath | None = None
    trusted: ConfigPath | None = None  # the server's certificate, or a folder that has it
    alarm_after_seconds: PositiveFloat = 5.0  # for how long the link or a tag may fail

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        """Refuse a link with no tags or half a login, and one that leaves this computer without encryption."""
        if not self.read and not self.write:
            raise ValueError("name some tags under read or write")
        if bool(self.username) != self.names_secret:
            raise ValueError("give a username together with secret_env or secret_file, which holds its password")
        files = self.certificate, self.private_key, self.trusted
        if any(files) and not all(files):
            raise ValueError("give certificate, private_key and trusted together")
        if not any(files) and not _is_loopback(urlsplit(self.url).hostname or ""):
            raise ValueError(
                "a link to another computer must be encrypted: give certificate and private_key, "
                "and the server's certificate as trusted"
            )
        return self

    def variables(self, monitor: str) -> list[str]:
        """Return the names of a monitor's process variables."""
        return [input_.name for input_ in map(Input.at, self.read) if input_.monitor == monitor and input_.is_variable]

    def memory_key(self, path: str) -> str:
        """Return what the journal remembers a tag that is read under. Another tag in its place begins anew."""
        return f"{path} {self.read[path]}"

    def mistakes(self) -> dict[str, str]:
        """Return the fix for each key that names something missing, and for a missing OPC UA library."""
        paths = {"certificate": self.certificate, "private_key": self.private_key, "trusted": self.trusted}
        fixes = {key: f"{path} does not exist" for key, path in paths.items() if path and not path.exists()}
        if self.names_secret:
            fixes |= self.secret_mistakes("the password, on one line", str.isprintable)
        if not find_spec("asyncua"):
            fixes["url"] = 'it needs the extra: pip install ".[opcua]"'
        return fixes


def _is_loopback(host: str) -> bool:
    """Return whether a name or an address is this computer's own, without asking a name server."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
