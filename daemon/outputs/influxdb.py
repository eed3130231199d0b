"""The settings of the InfluxDB output."""

import os
import socket
from typing import Annotated, Self

from pydantic import AfterValidator, Field, HttpUrl, model_validator

from titerwatch.daemon.outputs.output import Output
from titerwatch.drivers.settings import ConfigPath, Settings


def _without_secrets(url: HttpUrl) -> HttpUrl:
    if url.username or url.password or url.query:
        raise ValueError("give only the server's address; credentials go in username and secret_env or secret_file")
    return url


class InfluxSettings(Settings):
    url: Annotated[HttpUrl, AfterValidator(_without_secrets)]
    database: str = Field(min_length=1)
    username: str | None = None
    secret_env: str | None = None
    secret_file: ConfigPath | None = None
    station: str = Field(default_factory=socket.gethostname, min_length=1)
    alarm_after_seconds: float = Field(default=60.0, gt=0)

    @model_validator(mode="after")
    def _one_secret(self) -> Self:
        if self.secret_env and self.secret_file:
            raise ValueError("give secret_env or secret_file, not both")
        if self.username and not (self.secret_env or self.secret_file):
            raise ValueError("a username needs its password; add secret_env or secret_file")
        return self

    @property
    def destination(self) -> str:
        return f"influxdb {self.url} {self.database}"

    def secret(self) -> str:
        if self.secret_file:
            return self.secret_file.read_text(encoding="utf-8-sig").strip()
        return os.environ.get(self.secret_env or "", "").strip()

    def mistakes(self) -> dict[str, str]:
        key = "secret_file" if self.secret_file else "secret_env"
        try:
            secret = self.secret()
        except (OSError, UnicodeError) as error:
            return {key: f"cannot read {self.secret_file}: {getattr(error, 'strerror', 'it is not UTF-8')}"}
        if (self.secret_file or self.secret_env) and not (secret and secret.isprintable()):
            what = "the file" if self.secret_file else "the environment variable that it names"
            return {key: f"{what} must hold the password or token, on one line"}
        return {}

    def open(self) -> Output:
        from titerwatch.daemon.outputs.influx_writer import InfluxWriter  # the client is slow to import

        return InfluxWriter(str(self.url), self.database, self.station, self.username, self.secret())
