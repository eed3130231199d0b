"""Subscribe to the tags that we read, for as long as one session lasts."""

import math
from collections.abc import Mapping

import numpy as np
from asyncua import Client, Node, ua
from asyncua.common.subscription import DataChangeNotif, Subscription

from titerwatch.daemon.config.plant import EVENTS, Input
from titerwatch.daemon.plant.catalogue import Scalar
from titerwatch.daemon.plant.link.reports import TagReading
from titerwatch.daemon.plant.link.tags import TagError, tag_to_read
from titerwatch.daemon.times import SECOND, microseconds, now

PUBLISH_MILLISECONDS = 200
KEEP_ALIVE_COUNT = 15  # publishing intervals, after which the server must show that the subscription lives
EVENT_MILLISECONDS, VARIABLE_MILLISECONDS = 100, 1000  # between two samples that the server takes
EVENT_QUEUE = 100  # changes that the server keeps for us, so that a short pulse is not lost
SAME_CLOCK = 2 * SECOND  # some servers set their clock's node only once a second


class TagReader:
    """Collects what the tags show. The server sends each one's present value first, and then its changes."""

    def __init__(self, client: Client, node_ids: Mapping[str, str]) -> None:
        """`node_ids` are by path."""
        self._client, self._node_ids = client, node_ids
        self._missing = list(node_ids)  # the paths that are not subscribed to
        self._subscription: Subscription | None = None
        self._subscription_id = 0
        self._paths: dict[ua.NodeId, list[str]] = {}  # several monitors may read one tag
        self._readings: list[TagReading] = []
        self._clock_ahead = 0  # the server's, of ours
        self.problems: dict[str, str] = {}  # by path

    async def look_for_missing(self) -> None:
        """Subscribe to the tags that could not be used so far. A server may load its tags some time after it starts."""
        if not self._node_ids:
            return
        await self._compare_clocks()
        if self._subscription is None:
            parameters = ua.CreateSubscriptionParameters(PUBLISH_MILLISECONDS, 10 * KEEP_ALIVE_COUNT, KEEP_ALIVE_COUNT)
            self._subscription = await self._client.create_subscription_with_params(parameters, self)
            self._subscription_id = self._subscription.subscription_id
        for path in list(self._missing):
            try:
                await self._subscribe(self._subscription, path)
            except TagError as error:
                self.problems[path] = str(error)
            else:
                self._missing.remove(path)

    @property
    def is_alive(self) -> bool:
        """Whether the subscription is still the one that was made. The library replaces one that has gone quiet."""
        return self._subscription is None or self._subscription.subscription_id == self._subscription_id

    def take(self) -> list[TagReading]:
        """Return the readings that have come since the last call."""
        readings, self._readings = self._readings, []
        return readings

    def datachange_notification(self, node: Node, value: object, notification: DataChangeNotif) -> None:
        """Keep what a tag now shows. The library calls this."""
        for path in self._paths[node.nodeid]:
            self._note(path, notification.monitored_item.Value)

    def status_change_notification(self, notification: object) -> None:
        """Take the subscription for dead, as the server says that it has ended. The library calls this."""
        self._subscription_id = 0

    async def _subscribe(self, subscription: Subscription, path: str) -> None:
        """Have the server send a tag's changes, or raise why it will not."""
        tag = await tag_to_read(self._client, self._node_ids[path], path)
        paths = self._paths.setdefault(tag.node.nodeid, [])
        paths.append(path)
        self._note(path, tag.data)
        if len(paths) > 1:
            return
        is_event = any(Input.at(other).name in EVENTS for other in self._node_ids if self._is_same_tag(path, other))
        try:
            await subscription.subscribe_data_change(
                tag.node,
                queuesize=EVENT_QUEUE if is_event else 1,
                sampling_interval=EVENT_MILLISECONDS if is_event else VARIABLE_MILLISECONDS,
            )
        except ua.UaStatusCodeError as error:
            paths.clear()
            self._readings.append(TagReading(path, None))
            raise TagError(f"cannot be subscribed to ({ua.StatusCode(error.code).name})") from error

    def _is_same_tag(self, path: str, other: str) -> bool:
        """Return whether two inputs are read from one tag."""
        return self._node_ids[path] == self._node_ids[other]

    def _note(self, path: str, data: ua.DataValue) -> None:
        """Keep a reading of a tag, which is unknown unless it is good."""
        value = None
        try:
            value = value_in(data, path)
            self.problems.pop(path, None)
        except TagError as error:
            self.problems[path] = str(error)
        stamp = microseconds(data.SourceTimestamp) - self._clock_ahead if data.SourceTimestamp else None
        self._readings.append(TagReading(path, value, stamp))

    async def _compare_clocks(self) -> None:
        """Learn how far the server's clock is from ours, since results are timed by ours."""
        clock = self._client.get_node(ua.NodeId(ua.ObjectIds.Server_ServerStatus_CurrentTime))
        asked = now()
        theirs = (await clock.read_data_value(raise_on_bad_status=False)).to_python()
        if theirs and now() - asked < SECOND:
            ahead = microseconds(theirs) - asked
            self._clock_ahead = ahead if abs(ahead) > SAME_CLOCK else 0


def value_in(data: ua.DataValue, path: str) -> Scalar:
    """Return the value that a tag shows, or raise why it is of no use to this input."""
    if data.StatusCode and not data.StatusCode.is_good():
        raise TagError(f"has the status {data.StatusCode.name}")
    value = data.to_python()
    if isinstance(value, ua.LocalizedText):
        value = value.Text
    if Input.at(path).name in EVENTS and (value is None or isinstance(value, str)):
        return value or ""
    if isinstance(value, int | float) and math.isfinite(value):
        is_single = data.Value.VariantType is ua.VariantType.Float
        return float(str(np.float32(value))) if is_single else value  # 36.6, and not 36.599998474121094
    raise TagError("holds no number")
