"""Outputs: where the journal's records are forwarded. Each is named in the config by its key here."""

from titerwatch.daemon.outputs.feed import FeedSettings
from titerwatch.daemon.outputs.influxdb import InfluxSettings
from titerwatch.daemon.outputs.notifiers import AppriseSettings, WebhookSettings
from titerwatch.daemon.outputs.output import OutputSettings
from titerwatch.drivers.settings import Settings


class Outputs(Settings):
    influxdb: InfluxSettings | None = None
    webhook: WebhookSettings | None = None
    notify: AppriseSettings | None = None
    zeromq: FeedSettings | None = None

    def named(self) -> dict[str, OutputSettings]:
        return {name: settings for name, settings in self if settings is not None}
