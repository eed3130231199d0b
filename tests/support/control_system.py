"""A real asyncua server that stands in for a control system's, in a thread of this process."""

import asyncio
import threading
import time
from datetime import UTC, datetime
from typing import NamedTuple

from asyncua import Server, ua
from asyncua.crypto.permission_rules import User, UserRole

from titerwatch.simulation.qualify.influxd import free_port

NAMESPACE = "urn:dcs"


class Write(NamedTuple):
    time: float
    tag: str
    value: object
    status: str


class ControlSystem:
    """`tags` has each tag's type and first value, by name. Ids are `ns=2;s=NAME`.

    `writes` has all that clients have written. The tags in `plain` refuse a status or a time, as many servers' do;
    those in `deaf` drop them without a word; and those in `refusing` refuse every write.
    With `security`, which is a certificate and its key, it demands encryption and the login `line`, `secret`.
    """

    def __init__(self, security=None, **tags):
        self.url = f"opc.tcp://127.0.0.1:{free_port()}"
        self.writes, self.plain, self.deaf, self.refusing = [], set(), set(), set()
        self._types = {name: ua.VariantType[type_] for name, (type_, _) in tags.items()}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._server = Server(user_manager=self)
        self._run(self._create(tags, security))
        self.start()

    def get_user(self, server, username=None, password=None, certificate=None):
        return User(UserRole.User) if (username, password) in ((None, None), ("line", "secret")) else None

    def start(self):
        self._run(self._server.start())

    def stop(self):
        """Close the port and every connection, and forget all sessions and subscriptions. Tags keep their values."""

        async def stop():
            await self._server.bserver.stop()
            for session in list(self._server.iserver._external_sessions.values()):
                await session.close_session()
            self._server.iserver.endpoints.clear()
            self._server._policies.clear()

        self._run(stop())

    def close(self):
        async def cancel():
            await self._server.bserver.stop()
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        self._run(cancel())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def set(self, name, value, status="Good", seconds=None):
        """Change a tag, now or at these seconds since 1970."""
        stamp = datetime.fromtimestamp(seconds or time.time(), UTC)
        code = ua.StatusCode(getattr(ua.StatusCodes, status))
        data = ua.DataValue(ua.Variant(value, self._types[name]), code, stamp)
        self._run(self._server.write_attribute_value(ua.NodeId(name, 2), data))

    def lock(self, name):
        self._run(self._server.get_node(ua.NodeId(name, 2)).set_writable(False))

    def data(self, name):
        return self._server.read_attribute_value(ua.NodeId(name, 2))

    def value(self, name):
        return self.data(name).to_python()

    def status(self, name):
        return self.data(name).StatusCode.name

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(120)

    async def _create(self, tags, security):
        server = self._server
        await server.init()
        server.set_endpoint(self.url)
        server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        if security:
            await server.load_certificate(security[0], "pem")
            await server.load_private_key(security[1], format="pem")
            server.set_security_policy([ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt])
            server.set_identity_tokens([ua.UserNameIdentityToken])
        await server.register_namespace(NAMESPACE)
        for name, (_, value) in tags.items():
            variant = ua.Variant(value, self._types[name])
            tag = await server.nodes.objects.add_variable_with_id(
                ua.NodeId(name, 2), ua.QualifiedName(name, 2), variant
            )
            await tag.set_writable()
        self._write_as_asked = server.iserver.attribute_service.write
        server.iserver.attribute_service.write = self._write

    async def _write(self, params, user):
        if user.role == UserRole.Admin:
            return await self._write_as_asked(params, user)
        return [await self._write_tag(write, user) for write in params.NodesToWrite]

    async def _write_tag(self, write, user):
        name, data = write.NodeId.Identifier, write.Value
        if name in self.refusing:
            return ua.StatusCode(ua.StatusCodes.BadOutOfRange)
        if name in self.plain and data.SourceTimestamp:
            return ua.StatusCode(ua.StatusCodes.BadWriteNotSupported)
        if name in self.deaf or data.StatusCode is None:
            data.StatusCode = ua.StatusCode()
        [outcome] = await self._write_as_asked(ua.WriteParameters([write]), user)
        if outcome.is_good():
            self.writes.append(Write(time.time(), name, data.to_python(), data.StatusCode.name))
        return outcome
