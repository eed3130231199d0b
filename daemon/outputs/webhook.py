"""The `webhook` output tells people of alarms, by posting notices as JSON. Its address is a secret."""

import html
import re
from functools import partial
from http import HTTPStatus
from urllib.parse import unquote

import msgspec
import urllib3

from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.outputs.http_limits import limit_http_answers
from titerwatch.daemon.outputs.notices import Notice
from titerwatch.daemon.outputs.output import Output, TryLaterError
from titerwatch.daemon.outputs.recipients import NotAcceptedError, Notifier, NotifierSettings, Recipient, RefusedError

TIMEOUT_SECONDS = 10.0
_ADDRESS = re.compile(r"https?://[!-~]+")
_NOTICE_IS_AT_FAULT = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.CONTENT_TOO_LARGE,
    HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
    HTTPStatus.UNPROCESSABLE_CONTENT,
)
_SERVER_IS_BUSY = (
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
)


class WebhookSettings(NotifierSettings):
    """The keys of `outputs.webhook`."""

    @property
    def destination(self) -> str:
        """Return a fixed name, since the address is a secret."""
        return "webhook"

    def mistakes(self) -> dict[str, str]:
        """Return how to mend a secret that is no web address."""
        return self.secret_mistakes("the webhook's http or https address", _ADDRESS.fullmatch)

    def open(self, journal: JournalReader) -> Output:
        """Return an output that posts notices to the webhook."""
        limit_http_answers()
        return Notifier([Recipient(partial(_post_notice, self.secret()))])


def _post_notice(url: str, notice: Notice) -> None:
    """Post a notice, or raise the error that says whom the answer blames."""
    body = {
        "title": notice.title,
        # Chat servers read <…> in `text` as a mention or a link, and a sample's name must be neither.
        "text": html.escape(notice.text, quote=False),
        "historical": notice.historical,
        "events": [event.public() for event in notice.events],
    }
    status = _post_json(url, body)
    problem = f"the webhook answered {status}"
    if status in _NOTICE_IS_AT_FAULT:
        raise RefusedError(problem)
    if status in _SERVER_IS_BUSY:
        raise TryLaterError(problem)
    if not HTTPStatus.OK <= status < HTTPStatus.MULTIPLE_CHOICES:
        raise NotAcceptedError(problem)


def _post_json(url: str, body: object) -> int:
    """Post a body and return the status. That alone says whether it arrived, so the rest is not waited for."""
    headers = {"Content-Type": "application/json"}
    try:
        if login := urllib3.util.parse_url(url).auth:
            headers |= urllib3.make_headers(basic_auth=unquote(login))
        with urllib3.PoolManager(timeout=TIMEOUT_SECONDS, retries=False) as pool:
            answer = pool.request("POST", url, body=msgspec.json.encode(body), headers=headers, preload_content=False)
            answer.close()
    except (urllib3.exceptions.HTTPError, OSError) as error:
        # The error's own message would show the address.
        raise TryLaterError(f"cannot reach the webhook ({type(error).__name__})") from None
    return answer.status
