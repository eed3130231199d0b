"""What the link's thread tells the daemon's loop, and the alarms that may come of it."""

from typing import NamedTuple

from titerwatch.daemon.monitoring.events import AlarmKey
from titerwatch.daemon.plant.catalogue import Scalar
from titerwatch.daemon.times import now

LINK_ALARM, TAG_ALARM = AlarmKey("link", "plant"), AlarmKey("tag", "plant")


class TagReading(NamedTuple):
    """What a tag that we read shows, from some time on."""

    path: str  # its key under `plant.read`
    value: Scalar | None  # None while it is unknown
    stamp: int | None = None  # when the server says that it changed, by this computer's clock

    def time_after(self, earliest: int) -> int:
        """Return when the tag changed: at its stamp if that lies between the earliest time and now, or else now."""
        return self.stamp if self.stamp and earliest < self.stamp < now() else now()


class LinkState(NamedTuple):
    """What is wrong with the link at present."""

    problem: str | None  # why there is no session
    tag_problems: dict[str, str]  # by path: why a tag cannot be used in the session
