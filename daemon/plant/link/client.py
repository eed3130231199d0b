"""The link's thread: one session after another, each of which reads and writes the tags until it is lost."""

import asyncio
import threading
import time
from collections.abc import Callable, Mapping

from asyncua import Client
from asyncua.client.ua_client import UaClientState

from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.heartbeat import read_heartbeat
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.plant.catalogue import catalogue
from titerwatch.daemon.plant.handshake import POLL_SECONDS, Handshake
from titerwatch.daemon.plant.link.connection import connected
from titerwatch.daemon.plant.link.reading import TagReader
from titerwatch.daemon.plant.link.reports import LinkState, TagReading
from titerwatch.daemon.plant.link.writing import TagWriter
from titerwatch.daemon.worker.messages import ModelFacts

FIRST_RETRY_SECONDS, MAX_RETRY_SECONDS = 0.25, 2.0
REVIEW_SECONDS = 3.0  # between two tries of the tags that have failed


class PlantClient:
    """`run` is the thread. Others use only `stop` and `state`, which is replaced whole and is None at first.

    Nothing is queued across sessions: each looks its tags up anew, and writes what is true then.
    """

    def __init__(
        self, config: Config, models: Mapping[str, ModelFacts], deliver: Callable[[list[TagReading]], None]
    ) -> None:
        assert config.plant
        self._config, self._plant, self._models, self._deliver = config, config.plant, models, deliver
        self._stopping = threading.Event()
        self.state: LinkState | None = None

    def run(self) -> None:
        """Keep a session open until stopped."""
        with JournalReader.open(self._config.state) as journal:
            handshake = Handshake(self._config, self._models, journal)
            pause = FIRST_RETRY_SECONDS
            while not self._stopping.is_set():
                began = time.monotonic()
                try:
                    asyncio.run(self._session(handshake))
                except TiterwatchError as error:
                    self.state = LinkState(str(error), {})
                has_lasted = time.monotonic() - began > MAX_RETRY_SECONDS
                pause = FIRST_RETRY_SECONDS if has_lasted else min(2 * pause, MAX_RETRY_SECONDS)
                self._stopping.wait(pause)

    def stop(self) -> None:
        """End the thread, once it has told the control system that no value is current."""
        self._stopping.set()

    async def _session(self, handshake: Handshake) -> None:
        """Connect and exchange values until stopped, or raise why the link has failed."""
        async with connected(self._plant) as client:
            writer = TagWriter(client, self._plant.write, catalogue(self._config, self._models))
            try:
                await self._exchange(client, TagReader(client, self._plant.read), writer, handshake)
            finally:  # at once, since taking leave of a server that hangs is slow
                self._deliver([TagReading(path, None) for path in self._plant.read])
            await writer.write(handshake.signals(heartbeat=None))

    async def _exchange(self, client: Client, reader: TagReader, writer: TagWriter, handshake: Handshake) -> None:
        """Hand on what the tags show, and write what has changed, several times a second."""
        next_review = 0.0
        while not self._stopping.is_set():
            if time.monotonic() > next_review:
                await reader.look_for_missing()
                await writer.look_for_missing()
                next_review = time.monotonic() + REVIEW_SECONDS
            if readings := reader.take():
                self._deliver(readings)
            if client.state is not UaClientState.CONNECTED or not reader.is_alive:
                raise ConnectionError("the connection was lost")
            if self._plant.write:
                await writer.write(handshake.signals(read_heartbeat(self._config.state)))
            self.state = LinkState(
                None, _described(reader.problems, self._plant.read) | _described(writer.problems, self._plant.write)
            )
            await asyncio.sleep(POLL_SECONDS)


def _described(problems: Mapping[str, str], node_ids: Mapping[str, str]) -> dict[str, str]:
    """Return tags' problems, by path, as sentences that begin with each tag's node id."""
    return {path: f"{node_ids[path]} {problem}" for path, problem in problems.items()}
