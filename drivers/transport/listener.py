"""A ZeroMQ socket that others connect to: open on loopback, and behind CURVE with listed keys anywhere else."""

import ipaddress
import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Self

import zmq
from pydantic import Field, model_validator
from zmq.utils import z85

from titerwatch.core.errors import TiterwatchError
from titerwatch.drivers.settings import ConfigPath, Settings
from titerwatch.drivers.transport.keys import public_key, secret_keys

_ZAP_ADDRESS = "inproc://zeromq.zap.01"  # where ZeroMQ asks whether to admit a client (its RFC 27)


class Listener(Settings):
    """The config's keys for a socket: its address, its own secret key, and the public keys of its clients."""

    address: str = "tcp://127.0.0.1:8710"
    secret_key: ConfigPath | None = None
    client_keys: list[ConfigPath] = Field(default=[])

    @model_validator(mode="after")
    def _check_address_and_keys(self) -> Self:
        """Refuse an address that is malformed, or that other computers could reach without a key."""
        address = re.fullmatch(r"tcp://(?P<host>[\d.]+):\d{1,5}", self.address)
        if not address:
            raise ValueError("write the address as tcp://127.0.0.1:8710, with this computer's IPv4 number")
        if bool(self.secret_key) != bool(self.client_keys):
            raise ValueError("give secret_key and client_keys together")
        if not self.secret_key and not ipaddress.ip_address(address["host"]).is_loopback:
            raise ValueError(
                "other computers can reach this address: give secret_key and client_keys, from `titerwatch keys`"
            )
        return self

    @contextmanager
    def listening(self, kind: int, **options: int) -> Iterator[zmq.Socket[bytes]]:
        """Keep a socket of this kind, such as `zmq.ROUTER`, bound to the address. Raises OSError if it cannot be.

        `options` are further socket options, by their names in pyzmq.
        """
        with ExitStack() as stack:
            context = zmq.Context()
            stack.callback(context.term)  # which ends the thread that checks keys
            socket = stack.enter_context(context.socket(kind))
            for name, value in ({"linger": 0} | options).items():
                setattr(socket, name, value)
            try:
                if self.secret_key:
                    socket.curve_publickey, socket.curve_secretkey = secret_keys(self.secret_key)
                    socket.curve_server = True
                    _admit_only(context, set(map(public_key, self.client_keys)))
                socket.bind(self.address)
            except (zmq.ZMQError, TiterwatchError) as error:
                raise OSError(f"cannot listen on {self.address}: {error}") from error
            yield socket

    def key_mistakes(self) -> dict[str, str]:
        """Return each of `secret_key` and `client_keys` that names a file with no usable key, with its fix."""
        mistakes = {}
        try:
            if self.secret_key:
                secret_keys(self.secret_key)
        except TiterwatchError as error:
            mistakes["secret_key"] = str(error)
        try:
            for path in self.client_keys:
                public_key(path)
        except TiterwatchError as error:
            mistakes["client_keys"] = str(error)
        return mistakes


def _admit_only(context: zmq.Context[zmq.Socket[bytes]], admitted: set[bytes]) -> None:
    """Have the context's sockets admit only clients with these public keys, where CURVE alone would admit any.

    pyzmq's own authenticator runs on asyncio's usual loop, which on Windows cannot wait for a ZeroMQ socket.
    """
    requests = context.socket(zmq.REP)
    requests.linger = 0
    requests.bind(_ZAP_ADDRESS)

    def answer() -> None:
        """Answer for each client, until the context ends."""
        with requests, suppress(zmq.ContextTerminated):
            while True:
                version, request_id, *_, key = requests.recv_multipart()
                status = b"200" if z85.encode(key) in admitted else b"400"
                requests.send_multipart([version, request_id, status, b"", b"", b""])

    threading.Thread(target=answer, name="keys", daemon=True).start()
