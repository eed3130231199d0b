"""Tell systemd how the service is doing. Elsewhere this does nothing."""

import os
import socket
import sys
from contextlib import suppress


def notify_systemd(message: str) -> None:
    """Send systemd a message such as `READY=1`, without waiting. If it cannot be sent, it is dropped."""
    if sys.platform != "win32" and (address := os.environ.get("NOTIFY_SOCKET")):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.setblocking(False)
            if address.startswith("@"):  # systemd's way to write a socket that has no file
                address = "\0" + address[1:]
            channel.sendto(message.encode(), address)
