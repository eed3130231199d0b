"""The `influxdb` output keeps a copy of the results, alarms and lab values for dashboards. These are its settings.

Its writer is in `writer.py`, since InfluxDB's client is slow to import and every command reads the config.
"""

from typing import TYPE_CHECKING, Annotated, Self

from pydantic import AfterValidator, Field, HttpUrl, model_validator

from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.outputs.influxdb.station import usual_station
from titerwatch.daemon.outputs.output import OutputSettings
from titerwatch.daemon.outputs.secrets import WithSecret

if TYPE_CHECKING:
    from titerwatch.daemon.outputs.influxdb.writer import InfluxWriter


def _without_secrets(url: HttpUrl) -> HttpUrl:
    """Return the address, or refuse one that could carry a password into logs and the journal."""
    if url.username or url.password or url.query:
        raise ValueError("give only the server's address; credentials go in username and secret_env or secret_file")
    return url


class InfluxSettings(WithSecret, OutputSettings):
    """The keys of `outputs.influxdb`. The secret is the user's password or, with no username, a token."""

    streams = ("alarms", "lab", "results")
    has_pulse = True

    url: Annotated[HttpUrl, AfterValidator(_without_secrets)]
    database: str = Field(min_length=1)
    username: str | None = None
    station: str | None = Field(default=None, min_length=1)  # tells daemons in one database apart

    @model_validator(mode="after")
    def _has_password(self) -> Self:
        """Refuse a username that comes with no secret."""
        if self.username and not self.names_secret:
            raise ValueError("a username needs its password; add secret_env or secret_file")
        return self

    @property
    def destination(self) -> str:
        """Return the server and database, so that a change of either is sent the whole journal."""
        return f"influxdb {self.url} {self.database}"

    def mistakes(self) -> dict[str, str]:
        """Return how to mend a secret that cannot be used. A server may need none."""
        if not self.names_secret:
            return {}
        return self.secret_mistakes("the password or token, on one line", str.isprintable)

    def open(self, journal: JournalReader) -> InfluxWriter:
        """Return a writer to the database. It connects when it first has something to send."""
        from titerwatch.daemon.outputs.influxdb.server import Server
        from titerwatch.daemon.outputs.influxdb.writer import InfluxWriter

        server = Server(str(self.url), self.database, username=self.username, secret=self.secret())
        return InfluxWriter(server, self.station or usual_station(journal), journal)
