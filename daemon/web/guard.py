"""Decide who may read and change things through the page. Another site's page may do neither."""

import re
from base64 import b64decode
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.requests import Request

from titerwatch.daemon.commands.logins import Logins
from titerwatch.daemon.commands.requests import Role
from titerwatch.daemon.commands.users import Users
from titerwatch.daemon.config.access import Web
from titerwatch.daemon.web.sessions import Sessions

# How long a login lasts after its last change. A page on a wall goes on showing the line, but whoever walks up to it
# must log in to change anything.
CHANGE_SECONDS = 15 * 60
READ_SECONDS = 90 * 24 * 60 * 60


class Visitor(NamedTuple):
    """Who a browser is logged in as."""

    name: str
    role: Role


class Guard:
    """Keeps the page's logins, and refuses requests by raising the HTTPException that answers them."""

    def __init__(self, web: Web, state: Path, port: int) -> None:
        self._web = web
        self._users = Users(state)
        self._logins = Logins(self._users)
        self._sessions = Sessions(state, self._users)
        # Any port, since a tunnel can have its own. The header is matched whole: a URL parser mends a malformed one.
        host = re.escape(str(web.host))
        self._page_host = re.compile(rf"(localhost|{host})(:[0-9]{{1,5}})?", re.IGNORECASE | re.ASCII)
        self.cookie = f"titerwatch-{port}"  # a browser shares its cookies between the ports of a host

    def check_origin(self, request: Request) -> None:
        """Refuse a request that is meant for another host, or that another site's page could have sent."""
        host = request.headers.get("host", "")
        # Another site's name that resolves to loopback must not let its pages read ours. TLS rules that out.
        if not self._web.certificate and not self._page_host.fullmatch(host):
            raise HTTPException(HTTPStatus.BAD_REQUEST, "this is not the page's address")
        has_other_origin = request.headers.get("origin") not in (None, f"{request.scope['scheme']}://{host}")
        if has_other_origin or request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            raise HTTPException(HTTPStatus.FORBIDDEN, "another site may not ask this")
        if request.method != "GET" and request.headers.get("content-type") != "application/json":
            raise HTTPException(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "send application/json")

    def admit_reader(self, request: Request) -> None:
        """Refuse a request that fails `check_origin`, or lacks a login where reading needs one."""
        self.check_origin(request)
        if not self._may_read(request):
            raise HTTPException(HTTPStatus.UNAUTHORIZED, "log in")

    def admit_change(self, request: Request) -> Visitor:
        """Return the user who asks for a change, and renew their login. Refuse a request that has no recent one."""
        self.admit_reader(request)
        if (visitor := self.visitor(request)) is None:
            raise HTTPException(HTTPStatus.UNAUTHORIZED, "log in")
        self._sessions.renew(self._token(request))
        return visitor

    async def may_monitor(self, request: Request) -> bool:
        """Return whether the request may see the service's health. A monitoring system logs in with each request."""
        if self._may_read(request):
            return True
        scheme, _, login = request.headers.get("authorization", "").partition(" ")
        try:
            name, _, password = b64decode(login).decode().partition(":")
        except ValueError:
            return False
        return scheme.lower() == "basic" and await self._logins.check(name, password) is not None

    def visitor(self, request: Request, max_idle_seconds: float = CHANGE_SECONDS) -> Visitor | None:
        """Return who the request is logged in as; or None if it has no login, or one that has ended."""
        name = self._sessions.user(self._token(request), max_idle_seconds)
        return Visitor(name, self._users.role(name)) if name else None

    async def log_in(self, name: str, password: str) -> str:
        """Start a session and return its token, or refuse a wrong login."""
        password_hash = await self._logins.check(name, password)
        if password_hash is None:
            problem = "wrong name or password, or too many tries; `titerwatch user` adds a user"
            raise HTTPException(HTTPStatus.FORBIDDEN, problem)
        return self._sessions.start(name, password_hash)

    def log_out(self, request: Request) -> None:
        """End the request's session, if it has one."""
        self._sessions.end(self._token(request))

    def _token(self, request: Request) -> str:
        """Return the token in the request's cookie, which may be none that we know."""
        return request.cookies.get(self.cookie, "")

    def _may_read(self, request: Request) -> bool:
        """Return whether the request has a login, or needs none to read."""
        return not self._web.needs_login or self._sessions.user(self._token(request), READ_SECONDS) is not None
