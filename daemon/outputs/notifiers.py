"""Tell people of alarms: by a webhook, or by mail and chat through apprise. Their addresses are secrets."""

import html
import logging
import re
from collections.abc import Sequence
from importlib.util import find_spec
from urllib.parse import unquote

import msgspec
import urllib3

from titerwatch.daemon.journal.records import Record
from titerwatch.daemon.outputs.notices import notice_of
from titerwatch.daemon.outputs.output import Output, OutputSettings, TryLaterError
from titerwatch.daemon.secrets import WithSecret

TIMEOUT_SECONDS = 10
for name in ("urllib3", "apprise"):  # they log addresses
    logging.getLogger(name).setLevel(logging.CRITICAL + 1)


class WebhookSettings(WithSecret, OutputSettings):
    streams = ("alarms",)

    @property
    def destination(self) -> str:
        return "webhook"

    def mistakes(self) -> dict[str, str]:
        return self.secret_mistakes("the webhook's http or https address", re.compile(r"https?://[!-~]+").fullmatch)

    def open(self) -> Output:
        return Webhook(self.secret())


class Webhook(Output):
    def __init__(self, url: str) -> None:
        self._url = url

    def send(self, records: Sequence[Record]) -> dict[int, str]:
        if notice := notice_of(records):
            # Chat servers read <…> in `text` as a mention or a link, and a sample's name must be neither.
            body = msgspec.json.encode(notice._asdict() | {"text": html.escape(notice.text, quote=False)})
            try:
                login = urllib3.util.parse_url(self._url).auth
                headers = {"Content-Type": "application/json"} | urllib3.make_headers(
                    basic_auth=login and unquote(login)
                )
                status = urllib3.request(
                    "POST", self._url, body=body, headers=headers, timeout=TIMEOUT_SECONDS, retries=False
                ).status
            except (urllib3.exceptions.HTTPError, OSError) as error:
                raise TryLaterError(f"cannot reach the webhook ({type(error).__name__})") from None
            if not 200 <= status < 300:
                raise TryLaterError(f"the webhook answered {status}")
        return {}


class AppriseSettings(WithSecret, OutputSettings):
    streams = ("alarms",)

    @property
    def destination(self) -> str:
        return "apprise"

    def mistakes(self) -> dict[str, str]:
        if not find_spec("apprise"):
            return {"secret_file": 'it needs the extra `notify`: pip install ".[notify]"'}
        import apprise

        return self.secret_mistakes(
            "addresses that apprise knows", lambda text: all(map(apprise.Apprise().add, text.split()))
        )

    def open(self) -> Output:
        return Apprise(self.secret().split())


class Apprise(Output):
    """An address that has its message is not sent it again while another is retried."""

    def __init__(self, addresses: Sequence[str]) -> None:
        import apprise

        self._services, self._sent = [apprise.Apprise(one) for one in addresses], [0] * len(addresses)

    def send(self, records: Sequence[Record]) -> dict[int, str]:
        import apprise

        failed = []
        for number, service in enumerate(self._services):
            notice = notice_of([one for one in records if one.id > self._sent[number]])
            if notice and not service.notify(notice.text, notice.title, body_format=apprise.NotifyFormat.TEXT):
                failed.append(str(number + 1))
            else:
                self._sent[number] = records[-1].id
        if failed:
            raise TryLaterError(f"apprise could not deliver to address {' and '.join(failed)}")
        return {}
