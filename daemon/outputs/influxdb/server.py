"""Talk to InfluxDB through `/write` and `/query`, which versions 1, 2 and 3 all have.

The client's own `write_api` needs version 2, and its batching loses points without an error.
"""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from http import HTTPStatus
from typing import Any, NamedTuple

import urllib3
from influxdb_client.client.influxdb_client import InfluxDBClient
from influxdb_client.rest import ApiException

from titerwatch.daemon.outputs.http_limits import limit_http_answers
from titerwatch.daemon.outputs.output import GoneError, TryLaterError

TIMEOUT_MS = 10_000
MAX_COMPLAINT = 300  # characters that are shown of what the server says
MAX_ERROR = 1000  # likewise, of a connection's error
NO_DATABASE = "database not found"
_MAY_BLAME_POINTS = HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_CONTENT, HTTPStatus.CONTENT_TOO_LARGE
_HINTS: dict[int, str] = {
    HTTPStatus.UNAUTHORIZED: "; check the username and secret",
    HTTPStatus.FORBIDDEN: "; the user may not write to this database",
}
# urllib3 starts an error with "HTTPConnectionPool(…): ", and names its objects in it as "<… at 0x…>".
_URLLIB3_JARGON = re.compile(r"^.*\): |<[^>]*>:? ?")

type Row = dict[str, Any]  # of a query's answer, by the names of its columns and of the tags that it is grouped by


class QueryError(Exception):
    """The server has not carried out a query, as for a user who may only write."""


class _Answer(NamedTuple):
    """What the server has said to a request."""

    status: int
    body: bytes = b""
    complaint: str = ""


class Server:
    """A connection to one database."""

    def __init__(self, url: str, database: str, username: str | None, secret: str) -> None:
        limit_http_answers()
        token = f"{username}:{secret}" if username else secret
        self._client = InfluxDBClient(url.rstrip("/"), token=token, auth_basic=bool(username))
        self._url = url
        self._database = database
        self._secret = secret

    @property
    def name(self) -> str:
        """Return the database and its server, for messages."""
        return f"the database {self._database} at {self._url}"

    def write(self, lines: Sequence[str], probe: str) -> dict[int, str]:
        """Write line protocol, and return the cause for each line that is refused for good, by its index.

        The statuses that refuse a point can also be about the whole request, such as the database's name, and a proxy
        can give them to everything. So a point is blamed only if the harmless line `probe` is taken before and after.
        """
        if not lines or (failure := self._try_write(lines)) is None:
            return {}
        self.write_all([probe])
        refused = self._find_refused(lines, range(len(lines)), failure)
        if refused:
            self.write_all([probe])
        return refused

    def write_all(self, lines: Sequence[str]) -> None:
        """Write line protocol, or raise `TryLaterError` if any of it is not taken."""
        if failure := self._try_write(lines):
            raise TryLaterError(self._problem(failure))

    def query(self, text: str, timeout_ms: int | None = None) -> list[Row]:
        """Carry out one InfluxQL statement and return its rows, with times in nanoseconds."""
        answer = self._post("/query", {"epoch": "ns", "q": text}, body="", timeout_ms=timeout_ms)
        if answer.status != HTTPStatus.OK:
            raise QueryError(answer.complaint)
        try:
            [result] = json.loads(answer.body)["results"]
            if "error" in result:  # which comes with status 200
                raise QueryError(self._shown(str(result["error"])))
            return [
                series.get("tags", {}) | dict(zip(series["columns"], row, strict=True))
                for series in result.get("series", [])
                for row in series["values"]
            ]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise QueryError("the answer is not InfluxDB's") from error

    def create_database(self) -> None:
        """Ask version 1 to create the database. Version 3 needs no asking, and the next write shows any refusal."""
        with suppress(QueryError):
            self.query(f"CREATE DATABASE {identifier(self._database)}")

    def close(self) -> None:
        """Close the client's connections."""
        self._client.close()

    def _find_refused(self, lines: Sequence[str], indexes: range, failure: _Answer) -> dict[int, str]:
        """Halve some lines that have failed until only refused ones are together, and return their causes."""
        if len(indexes) == 1 or failure.complaint.endswith(f"dropped={len(indexes)}"):
            return dict.fromkeys(indexes, failure.complaint)
        middle = len(indexes) // 2
        refused: dict[int, str] = {}
        for half in indexes[:middle], indexes[middle:]:
            if half_failure := self._try_write(lines[half.start : half.stop]):
                refused |= self._find_refused(lines, half, half_failure)
        return refused

    def _try_write(self, lines: Sequence[str]) -> _Answer | None:
        """Write the lines, and return the answer if it may be a refusal of some. Other failures are raised."""
        answer = self._post("/write", {"precision": "ns"}, "\n".join(lines))
        if answer.status == HTTPStatus.NO_CONTENT:
            return None
        if answer.status in _MAY_BLAME_POINTS:
            return answer
        if answer.status == HTTPStatus.NOT_FOUND and NO_DATABASE in answer.complaint:
            raise GoneError(f"{self._url} has no database {self._database}; create it, or let this user do so")
        raise TryLaterError(self._problem(answer))

    def _problem(self, answer: _Answer) -> str:
        """Return what users are told of a failed write."""
        reason = answer.complaint or "no reason given"
        return f"{self._url} answered {answer.status}: {reason}{_HINTS.get(answer.status, '')}"

    def _post(self, path: str, query: dict[str, str], body: str, timeout_ms: int | None = None) -> _Answer:
        """Send a request and return the answer. Raise `TryLaterError` if none comes, or if it says when to return."""
        try:
            response = self._client.api_client.call_api(
                path,
                "POST",
                query_params=[("db", self._database), *query.items()],
                header_params={"Content-Type": "text/plain; charset=utf-8"},
                body=body.encode(),
                _return_http_data_only=True,
                _preload_content=False,
                _request_timeout=timeout_ms or TIMEOUT_MS,
            )
            return _Answer(response.status, response.data)
        except ApiException as error:
            complaint = _complaint_in(error.body) or str(error.reason)
            answer = _Answer(error.status or 0, complaint=self._shown(complaint))
            if seconds := _retry_seconds(error.headers):
                raise TryLaterError(self._problem(answer), seconds) from error
            return answer
        except (urllib3.exceptions.HTTPError, OSError) as error:
            cause = _URLLIB3_JARGON.sub("", str(error)[:MAX_ERROR])
            raise TryLaterError(f"cannot reach {self._url}: {cause}") from error

    def _shown(self, complaint: str) -> str:
        """Return the start of what the server says, on one line and with the secret blanked out."""
        if self._secret:
            complaint = complaint.replace(self._secret, "***")
        return " ".join(complaint[:MAX_COMPLAINT].split())


def identifier(name: str) -> str:
    """Return the name of a database, measurement or tag as InfluxQL quotes it."""
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'


def literal(text: str) -> str:
    """Return a text as InfluxQL quotes it."""
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def _complaint_in(body: bytes | None) -> str:
    """Return the error that an answer's body states, or an empty text for a proxy's web page.

    Version 1 has it under `error` and version 2 under `message`. Version 3 gives either plain text, or a general
    `error` with the cause under `data`, once or for each line.
    """
    text = (body or b"").decode(errors="replace").strip()
    try:
        answer = json.loads(text)
        details = answer.get("data") or {}
        if isinstance(details, list):
            details = details[0]
        return str(details.get("error_message") or answer.get("error") or answer["message"])
    except ValueError, KeyError, AttributeError, RecursionError:
        return "" if text.startswith("<") else text


def _retry_seconds(headers: Mapping[str, str] | None) -> float:
    """Return the wait that a `Retry-After` header asks for, as seconds or as a date; or 0 if there is none."""
    try:
        return urllib3.Retry().parse_retry_after((headers or {}).get("Retry-After", "0"))
    except urllib3.exceptions.InvalidHeader, ValueError, OverflowError:
        return 0.0
