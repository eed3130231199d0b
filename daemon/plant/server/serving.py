"""An OPC UA server for the plant's control system: each analyte's latest result, a heartbeat, and the batch.

This module runs the server and admits its clients. `nodes.py` and `history.py` have what they read, and `writes.py`
what they may change.
"""

import asyncio
import logging
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager

from asyncua import Server, ua
from asyncua.common.utils import ServiceError
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.crypto.uacrypto import x509_from_der

from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.commands.inbox import Submit
from titerwatch.daemon.commands.logins import Logins
from titerwatch.daemon.commands.users import Users
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.heartbeat import read_heartbeat
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.plant.catalogue import catalogue
from titerwatch.daemon.plant.certificates import TrustList, read_identity
from titerwatch.daemon.plant.handshake import POLL_SECONDS, Handshake
from titerwatch.daemon.plant.server.deadband import report_every_status
from titerwatch.daemon.plant.server.history import JournalHistory
from titerwatch.daemon.plant.server.nodes import NAMESPACE, Nodes
from titerwatch.daemon.plant.server.writes import BatchWrites
from titerwatch.daemon.worker.messages import ModelFacts

log = logging.getLogger(__name__)
STOP_SECONDS = 3.0  # that the daemon waits for the server to stop


@contextmanager
def serving(config: Config, submit: Submit, models: Mapping[str, ModelFacts]) -> Iterator[str]:
    """Serve OPC UA from a thread while the context lasts, and give the server's address."""
    server = _PlantServer(config, submit, models)
    thread = threading.Thread(target=server.run, name="opcua", daemon=True)
    thread.start()
    try:
        yield server.address.result()
    finally:
        server.stopping.set()
        thread.join(STOP_SECONDS)


class _PlantServer:
    """The server, which lives in one event loop. Other threads use only `address` and `stopping`."""

    def __init__(self, config: Config, submit: Submit, models: Mapping[str, ModelFacts]) -> None:
        assert config.opcua
        self._config, self._settings, self._models = config, config.opcua, models
        self._logins = Logins(Users(config.state))
        self._server = Server(user_manager=self)
        self._nodes = Nodes(self._server, catalogue(config, models), models)
        self._handshake: Handshake  # once the server's thread has opened the journal
        internal, entry_of = self._server.iserver, self._nodes.entry_of
        internal.attribute_service = BatchWrites(internal.aspace, config.state, submit, entry_of, self._refresh)
        internal.history_manager = JournalHistory(internal, config.state, entry_of)
        report_every_status(self._server)
        self.address: Future[str] = Future()  # is set once the server listens, or has failed to
        self.stopping = threading.Event()

    def run(self) -> None:
        """Start the server, and keep its values up to date until it is told to stop."""
        try:
            with JournalReader.open(self._config.state) as journal:
                self._handshake = Handshake(self._config, self._models, journal)
                asyncio.run(self._serve())
        except Exception as error:  # such as a port that is taken, or a key that cannot be read
            if self.address.done():
                raise
            self.address.set_exception(TiterwatchError(f"opcua: cannot serve on port {self._settings.port}: {error}"))

    async def _serve(self) -> None:
        """Listen, and follow the journal. Should that fail, the server stops, so that no value stays good."""
        address = f"opc.tcp://{self._settings.host}:{self._settings.port}"
        await self._start(address)
        self.address.set_result(address)
        try:
            while not self.stopping.is_set():
                await self._refresh()
                await asyncio.sleep(POLL_SECONDS)
        finally:
            await self._server.stop()

    async def _refresh(self) -> None:
        """Bring the nodes up to date."""
        await self._nodes.show(self._handshake.signals(read_heartbeat(self._config.state)))

    async def get_user(
        self, server: object, username: str | None = None, password: str | None = None, certificate: bytes = b""
    ) -> User | None:
        """Return a new session's user, or None to refuse it. The library calls this. One with no name may only read."""
        self._require_trust(certificate)
        if username is None:
            return None if self._settings.needs_login else User(UserRole.User)
        is_right = await self._logins.check(username, password or "")
        return User(UserRole.User, username) if is_right else None

    def _require_trust(self, certificate: bytes) -> None:
        """Refuse a client whose channel has a certificate that is not on the trust list, if there is one.

        The library's own hook is earlier, and leaves a session that it has refused open to a login.
        """
        if self._settings.trusted and (
            objection := TrustList(self._settings.trusted).objection(x509_from_der(certificate))
        ):
            log.warning("opcua: a client is refused: %s", objection)
            raise ServiceError(ua.StatusCodes.BadCertificateUntrusted)

    async def _start(self, address: str) -> None:
        """Set the server up with its nodes, and have it listen."""
        await self._server.init()
        self._server.set_endpoint(address)
        self._server.set_server_name("titerwatch")
        await self._server.set_application_uri(f"{NAMESPACE}:server")
        await self._set_security()
        await self._nodes.create()
        await self._refresh()
        await self._server.start()

    async def _set_security(self) -> None:
        """Demand encryption if there is a certificate, and say whether a client may come with no login."""
        if self._settings.certificate:
            assert self._settings.private_key
            identity = read_identity(self._settings.certificate, self._settings.private_key)
            await self._server.load_certificate(identity.certificate)
            await self._server.load_private_key(identity.private_key)
            self._server.set_security_policy([ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt])
        else:
            self._server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        identities = [ua.UserNameIdentityToken]
        if not self._settings.needs_login:
            identities.append(ua.AnonymousIdentityToken)
        self._server.set_identity_tokens(identities)
