"""The `zeromq` output publishes results and alarms as they are stored. An absent or slow subscriber misses them."""

from collections.abc import Sequence
from contextlib import ExitStack

import msgspec
import zmq

from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.records import Record, StoredResult
from titerwatch.daemon.outputs.output import Output, OutputSettings, Refusals
from titerwatch.drivers.transport.listener import Listener

MAX_QUEUED_MESSAGES = 10_000  # for one subscriber
MAX_SUBSCRIPTION_BYTES = 1024  # a subscriber has nothing else to send


class PublisherSettings(Listener, OutputSettings):
    """The keys of `outputs.zeromq`."""

    is_live = True

    address: str = "tcp://127.0.0.1:8711"

    @property
    def destination(self) -> str:
        """Return a fixed name, since a live output has no backlog to send to a new address."""
        return "zeromq"

    def mistakes(self) -> dict[str, str]:
        """Return how to mend the encryption keys that cannot be used."""
        return self.key_mistakes()

    def open(self, journal: JournalReader) -> Output:
        """Start to listen for subscribers, and return the publisher."""
        return Publisher(self)


class Publisher(Output):
    """A PUB socket. Each message is a topic, `result/MONITOR/` or `alarm/`, and the record as JSON."""

    def __init__(self, settings: PublisherSettings) -> None:
        self._stack = ExitStack()
        listening = settings.listening(zmq.PUB, sndhwm=MAX_QUEUED_MESSAGES, maxmsgsize=MAX_SUBSCRIPTION_BYTES)
        self._socket = self._stack.enter_context(listening)

    def send(self, records: Sequence[Record]) -> Refusals:
        """Publish the records. None is ever refused."""
        for record in records:
            topic = f"result/{record.monitor}/" if isinstance(record, StoredResult) else "alarm/"
            self._socket.send_multipart([topic.encode(), msgspec.json.encode(record.public())])
        return {}

    def close(self) -> None:
        """Close the socket, which frees its address."""
        self._stack.close()
