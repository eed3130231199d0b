"""Subscriptions whose deadband hides only a small change of value, and never a change of status.

The library's own would keep a client from learning that a steady value has gone stale or uncertain.
"""

from typing import Any

from asyncua import Server, ua
from asyncua.server.monitored_item_service import MonitoredItemService, MonitoredItemValues
from asyncua.server.server_diagnostics import ServerDiagnostics
from asyncua.server.subscription_service import SubscriptionService


def report_every_status(server: Server) -> None:
    """Give a server that has no clients yet our kind of subscription."""
    internal = server.iserver
    internal.subscription_service = _Subscriptions(internal.aspace, iserver=internal)
    internal.diagnostics = ServerDiagnostics(internal.subscription_service)


class _Subscriptions(SubscriptionService):  # type: ignore[misc]
    """All the server's subscriptions."""

    async def create_subscription(self, *arguments: Any, **keywords: Any) -> ua.CreateSubscriptionResult:
        """Make a subscription whose items are ours, and return what the client is told."""
        result = await super().create_subscription(*arguments, **keywords)
        subscription = self.subscriptions[result.SubscriptionId]
        subscription.monitored_item_srv = _MonitoredItems(subscription, self.aspace)
        return result


class _MonitoredItems(MonitoredItemService):  # type: ignore[misc]
    """One subscription's items."""

    async def datachange_callback(self, handle: int, *arguments: Any) -> None:
        """Report a change that passes its item's filter. A deadband in percent, which the library lacks, gets a size.

        That is done here, since a client may set a filter when it makes the item, or at any time after.
        """
        item = self._monitored_items[self._monitored_datachange[handle]]
        if getattr(item.filter, "DeadbandType", None) == ua.DeadbandType.Percent:
            node_id = item.read_value_id.NodeId
            range_id = ua.NodeId(f"{node_id.Identifier}/EURange", node_id.NamespaceIndex)
            ends = self.aspace.read_attribute_value(range_id, ua.AttributeIds.Value).to_python()
            item.filter.DeadbandType = ua.DeadbandType.Absolute
            item.filter.DeadbandValue *= (ends.High - ends.Low) / 100 if ends else 0
        await super().datachange_callback(handle, *arguments)

    def _is_deadband_exceeded(self, values: MonitoredItemValues, wanted: ua.DataChangeFilter) -> bool:
        """Return whether the value has moved far enough since it was last reported, or has another status."""
        reported, present = values.get_old_datavalue(), values.get_current_datavalue()
        if reported and present and reported.StatusCode != present.StatusCode:
            return True
        return bool(super()._is_deadband_exceeded(values, wanted))
