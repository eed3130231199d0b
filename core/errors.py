"""Errors that are the user's to fix. Each message is complete: it is shown with no traceback."""


class TiterwatchError(Exception):
    """A mistake in the input, the options or the surroundings."""


class UnreadableError(TiterwatchError):
    """A file that will never be read as it stands."""


class NotReadyError(UnreadableError):
    """A file that may be readable later: cut short, still being written, or locked."""
