"""Answer the page's requests, and those of monitoring systems."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.commands.actions import monitor_named
from titerwatch.daemon.commands.batches.history import every_monitor
from titerwatch.daemon.commands.inbox import Submit
from titerwatch.daemon.commands.requests import Command, Deploy, OutcomeUnknownError, Role, Time
from titerwatch.daemon.commands.roles import EngineerCommand, OperatorCommand, includes
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.csv_export import stored_csv
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.stores.results import select_between
from titerwatch.daemon.report.building import batch_report
from titerwatch.daemon.report.page import render
from titerwatch.daemon.times import now
from titerwatch.daemon.web import metrics
from titerwatch.daemon.web.errands import Compare, Curve, Errand, Errands, Explain, ReadSheet, TestModel
from titerwatch.daemon.web.guard import READ_SECONDS, Guard, Visitor
from titerwatch.daemon.web.views import batches, calibration, history, live, point, samples, trend

MAX_LOGIN_BYTES, MAX_COMMAND_BYTES, MAX_UPLOAD_BYTES = 2**14, 2**22, 2**26
BYTE_ORDER_MARK = "\ufeff"  # without it, Excel would not take a CSV file for UTF-8


class Query(msgspec.Struct):
    """What a request's address can ask for. Each route uses some of it. Times are in microseconds."""

    monitor: str = ""
    analyte: str = ""
    batch: str = ""
    zone: str = ""  # the browser's, such as Europe/Berlin
    result: Time = 0  # its id
    start: Time = 0
    end: Time = msgspec.field(default_factory=now)


class Login(msgspec.Struct):
    """The body of a request to log in."""

    name: str
    password: str


class Api:
    """A method for each route. Starlette runs those that are not `async` in threads, so they may read the journal."""

    def __init__(self, config: Config, title: str, guard: Guard, submit: Submit) -> None:
        self._config = config
        self._title = title
        self._guard = guard
        self._submit = submit
        self._errands = Errands(config.file)
        self._live = live.SharedView(lambda: self._from_journal(live.live))

    def routes(self) -> list[Route]:
        """Return each path with the method that answers it."""
        return [
            Route("/api/live", self.live),
            Route("/api/sparks", self.sparks),
            Route("/api/trend", self.trend),
            Route("/api/overlay", self.overlay),
            Route("/api/point", self.point),
            Route("/api/history", self.history),
            Route("/api/batches", self.batches),
            Route("/api/sample", self.sample),
            Route("/api/calibration", self.calibration),
            Route("/api/errand", self.errand),
            Route("/api/sheet", self.sheet, methods=["POST"]),
            Route("/api/model", self.model, methods=["POST"]),
            Route("/api/report", self.report),
            Route("/report.html", self.report_page),
            Route("/api/export", self.export),
            Route("/api/change", self.change, methods=["POST"]),
            Route("/api/session", self.session, methods=["POST", "DELETE"]),
            Route("/health", self.health),
            Route("/metrics", self.prometheus),
        ]

    def live(self, request: Request) -> Response:
        """Return the status and the latest results, with the time, the page's title and who is logged in."""
        self._guard.admit_reader(request)
        name, role = self._guard.visitor(request) or (None, None)
        try:
            return _json(self._live.get() | {"now": now(), "title": self._title, "user": name, "role": role})
        except TiterwatchError as error:
            raise HTTPException(HTTPStatus.NOT_FOUND, str(error)) from error

    def sparks(self, request: Request) -> Response:
        """Return a small trend of every analyte."""
        with self._reading(request) as (journal, query):
            return _json(live.sparks(self._config, journal, query.start, query.end))

    def trend(self, request: Request) -> Response:
        """Return one analyte's results over a span of time."""
        with self._reading(request) as (journal, query):
            return _json(trend.trend(self._config, journal, query.monitor, query.analyte, query.start, query.end))

    def overlay(self, request: Request) -> Response:
        """Return one analyte's curve in each of the batches that the address names."""
        with self._reading(request) as (journal, query):
            names = request.query_params.getlist("batch")
            return _json(trend.overlay(self._config, journal, query.monitor, query.analyte, names))

    def point(self, request: Request) -> Response:
        """Return one result, with the spectra or the image behind it."""
        with self._reading(request) as (journal, query):
            return _json(point.point(self._config, journal, query.result))

    def history(self, request: Request) -> Response:
        """Return a page of the history of alarms and changes."""
        with self._reading(request) as (journal, _):
            return _json(history.history(journal, _query(request, history.Filters)))

    def batches(self, request: Request) -> Response:
        """Return the list of batches."""
        with self._reading(request) as (journal, _):
            return _json(batches.batches(self._config, journal))

    def sample(self, request: Request) -> Response:
        """Return a plate or a camera's field."""
        with self._reading(request) as (journal, query):
            return _json(samples.sample(self._config, journal, query.monitor, query.analyte, query.result, query.end))

    def calibration(self, request: Request) -> Response:
        """Return a monitor's lab values, grab samples and models."""
        with self._reading(request) as (journal, query):
            return _json(calibration.calibration(self._config, journal, query.monitor))

    async def errand(self, request: Request) -> Response:
        """Return what only a model can say about a result, or about a candidate."""
        await run_in_threadpool(self._guard.admit_reader, request)
        errand = _query(request, Explain | Curve | Compare)
        return Response(await self._found(errand, request), media_type="application/json")

    async def sheet(self, request: Request) -> Response:
        """Return the rows of an uploaded lab sheet, for a person to look over before they are stored."""
        _require(self._guard.admit_change(request), "operator")
        upload = await _body(request, ReadSheet, MAX_UPLOAD_BYTES)
        return Response(await self._found(upload, request), media_type="application/json")

    async def model(self, request: Request) -> Response:
        """Test a model, and then shadow it, promote it or roll back to it."""
        _require(visitor := self._guard.admit_change(request), "engineer")
        tested = await self._found(await _body(request, TestModel, MAX_UPLOAD_BYTES), request)
        return await self._carry_out(msgspec.json.decode(tested, type=Deploy), visitor)

    def report(self, request: Request) -> Response:
        """Return a batch's report, as `report --json` prints it."""
        with self._reading(request) as (journal, query):
            return _json(batch_report(self._config, journal, query.batch).public())

    def report_page(self, request: Request) -> Response:
        """Return a batch's report as `report` writes it, with links to its results and to the live page."""
        with self._reading(request) as (journal, query):
            links = {"CSV": f"api/export?{urlencode({'batch': query.batch})}", "Live page": "."}
            return HTMLResponse(render(batch_report(self._config, journal, query.batch), links))

    def export(self, request: Request) -> Response:
        """Return results as a CSV file, which is sent while it is being made."""
        self._guard.admit_reader(request)
        headers = {"Content-Disposition": 'attachment; filename="results.csv"'}
        query = _query(request, Query)
        try:
            zone = ZoneInfo(query.zone) if query.zone else None
        except (ValueError, OSError, ZoneInfoNotFoundError) as error:
            raise HTTPException(HTTPStatus.BAD_REQUEST, f"there is no time zone {query.zone}") from error
        return StreamingResponse(self._csv_blocks(query, zone), media_type="text/csv", headers=headers)

    async def change(self, request: Request) -> Response:
        """Carry out a command, and return its reply. With 409 (a refusal) or 428 (a question), nothing was changed."""
        visitor = self._guard.admit_change(request)
        command = await _body(request, OperatorCommand | EngineerCommand, MAX_COMMAND_BYTES)
        _require(visitor, "operator" if isinstance(command, OperatorCommand) else "engineer")
        return await self._carry_out(command, visitor)

    async def _carry_out(self, command: Command, visitor: Visitor) -> Response:
        """Hand the daemon a command in a user's name, and return its reply."""
        try:
            reply = await run_in_threadpool(self._submit, command, f"{visitor.name} (page)")
        except OutcomeUnknownError as error:
            raise HTTPException(HTTPStatus.INTERNAL_SERVER_ERROR, str(error)) from error
        await run_in_threadpool(self._live.forget)
        if reply.questions:
            return PlainTextResponse(reply.lines[0], HTTPStatus.PRECONDITION_REQUIRED)
        return PlainTextResponse("\n".join(reply.lines), HTTPStatus.CONFLICT if reply.is_refusal else HTTPStatus.OK)

    async def session(self, request: Request) -> Response:
        """End the browser's login. For a POST, start a new one and return its cookie."""
        self._guard.check_origin(request)
        self._guard.log_out(request)
        response = Response()
        if request.method == "POST":
            login = await _body(request, Login, MAX_LOGIN_BYTES)
            response.set_cookie(
                self._guard.cookie,
                await self._guard.log_in(login.name, login.password),
                max_age=READ_SECONDS,
                httponly=True,
                samesite="strict",
                secure=request.scope["scheme"] == "https",
            )
        return response

    async def health(self, request: Request) -> Response:
        """Return whether the service is healthy. A load balancer has no login, and so is told no causes."""
        self._guard.check_origin(request)
        problems = await run_in_threadpool(self._from_journal, metrics.problems)
        view: dict[str, object] = {"healthy": not problems}
        if await self._guard.may_monitor(request):
            view["problems"] = problems
        return _json(view, HTTPStatus.SERVICE_UNAVAILABLE if problems else HTTPStatus.OK)

    async def prometheus(self, request: Request) -> Response:
        """Return the metrics in Prometheus's format."""
        self._guard.check_origin(request)
        if not await self._guard.may_monitor(request):
            raise HTTPException(HTTPStatus.UNAUTHORIZED, "log in", {"WWW-Authenticate": 'Basic realm="titerwatch"'})
        exposition = await run_in_threadpool(self._from_journal, metrics.exposition)
        return Response(exposition, media_type=metrics.CONTENT_TYPE)

    async def _found(self, errand: Errand, request: Request) -> bytes:
        """Return what an errand finds. One that is refused, or names no monitor of ours, is answered with 409."""
        try:
            if not isinstance(errand, Explain | Curve):
                monitor_named(self._config, errand.monitor)
            return await self._errands.run(errand, request.is_disconnected)
        except TiterwatchError as error:
            raise HTTPException(HTTPStatus.CONFLICT, str(error)) from error

    @contextmanager
    def _reading(self, request: Request) -> Iterator[tuple[JournalReader, Query]]:
        """Admit a reader, and give the journal at one moment and the query. What the journal lacks is a 404."""
        self._guard.admit_reader(request)
        with JournalReader.open(self._config.state) as journal, journal.snapshot():
            try:
                yield journal, _query(request, Query)
            except TiterwatchError as error:
                raise HTTPException(HTTPStatus.NOT_FOUND, str(error)) from error

    def _from_journal[View](self, read: Callable[[Config, JournalReader], View]) -> View:
        """Return what `read` makes of the journal as it is at one moment."""
        with JournalReader.open(self._config.state) as journal, journal.snapshot():
            return read(self._config, journal)

    def _csv_blocks(self, query: Query, zone: ZoneInfo | None) -> Iterator[str]:
        """Yield the results that a query asks for as CSV: those of its monitor, or else of all."""
        with JournalReader.open(self._config.state) as journal:
            selections = [
                select_between(monitor, query.start, query.end, query.batch)
                for monitor in every_monitor(self._config, journal)
                if query.monitor in ("", monitor)
            ]
            yield BYTE_ORDER_MARK
            yield from stored_csv(journal, selections, zone)


def _require(visitor: Visitor, needed: Role) -> None:
    """Refuse a user whose role is below this one."""
    if not includes(visitor.role, needed):
        raise HTTPException(HTTPStatus.FORBIDDEN, f"this takes the role {needed}, and {visitor.name} is {visitor.role}")


def _json(view: object, status: HTTPStatus = HTTPStatus.OK) -> Response:
    """Return a view as JSON, with null for NaN and base64 for bytes."""
    return Response(msgspec.json.encode(view), status, media_type="application/json")


def _query(request: Request, kind: Any) -> Any:
    """Return what a request's address asks for, or refuse a value of the wrong kind."""
    try:
        return msgspec.convert(dict(request.query_params), kind, strict=False)
    except msgspec.ValidationError as error:
        raise HTTPException(HTTPStatus.BAD_REQUEST, str(error)) from error


async def _body(request: Request, kind: Any, most_bytes: int) -> Any:
    """Return a request's JSON as a struct of that kind. One that may be too long is refused before it is read."""
    length = request.headers.get("content-length")
    if length is None or int(length) > most_bytes or "transfer-encoding" in request.headers:
        raise HTTPException(HTTPStatus.CONTENT_TOO_LARGE, f"state a length of at most {most_bytes} bytes")
    try:
        return msgspec.json.decode(await request.body(), type=kind)
    except (ValueError, RecursionError) as error:
        raise HTTPException(HTTPStatus.BAD_REQUEST, str(error)) from error
