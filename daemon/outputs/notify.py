"""The `notify` output tells people of alarms by mail and chat, through apprise. Its addresses are secrets.

apprise is an extra, and slow to import, so each function that needs it imports it.
"""

from importlib.util import find_spec

from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.outputs.http_limits import limit_http_answers
from titerwatch.daemon.outputs.notices import Notice
from titerwatch.daemon.outputs.output import Output, TryLaterError
from titerwatch.daemon.outputs.recipients import NotAcceptedError, Notifier, NotifierSettings, Recipient

TIMEOUT_SECONDS = 30.0  # for a whole notice, which can take several requests


class AppriseSettings(NotifierSettings):
    """The keys of `outputs.notify`. The secret has any number of addresses, between blanks or on lines."""

    @property
    def destination(self) -> str:
        """Return a fixed name, since the addresses are secrets."""
        return "apprise"

    def mistakes(self) -> dict[str, str]:
        """Return what to do if apprise is not installed, or does not know one of the addresses."""
        if not find_spec("apprise"):
            return {"secret_file": 'it needs the extra `notify`: pip install ".[notify]"'}
        return self.secret_mistakes("addresses that apprise knows", _are_known)

    def open(self, journal: JournalReader) -> Output:
        """Return an output that sends notices to each address."""
        limit_http_answers()
        addresses = enumerate(self.secret().split(), start=1)
        return Notifier([Recipient(_Address(number, address).post) for number, address in addresses])


def _are_known(addresses: str) -> bool:
    """Return whether apprise has a service for each of the addresses."""
    import apprise

    return all(apprise.Apprise().add(address) for address in addresses.split())


class _Address:
    """One of apprise's addresses. Messages name it by its number, since the address itself is a secret."""

    def __init__(self, number: int, address: str) -> None:
        import apprise

        self._number = number
        self._services = apprise.Apprise(address)
        for service in self._services:
            if service.overflow_mode == apprise.OverflowMode.UPSTREAM:  # which sends more than the service takes
                service.overflow_mode = apprise.OverflowMode.SPLIT

    def post(self, notice: Notice) -> None:
        """Send a notice. apprise does not say why one has failed, unless it ran out of time."""
        import apprise

        outcome = self._services.notify(
            notice.text, notice.title, body_format=apprise.NotifyFormat.TEXT, timeout=TIMEOUT_SECONDS
        )
        if outcome.timeout_count:
            raise TryLaterError(f"apprise's address {self._number} did not answer in time")
        if not outcome:
            raise NotAcceptedError(f"apprise could not deliver to address {self._number}")
