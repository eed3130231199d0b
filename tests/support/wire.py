"""A simulated instrument at the far end of a pseudo-terminal, which can be unplugged."""

import os
import select
import threading
import tty


class Cable:
    """`answer` is given what the daemon has sent, or nothing every 20 ms, and returns what to send back."""

    def __init__(self, link, answer):
        self.link, self.answer = link, answer
        self.plug_in()

    def plug_in(self):
        self._near, self._far = os.openpty()
        tty.setraw(self._far)
        os.set_blocking(self._near, False)
        self.link.symlink_to(os.ttyname(self._far))
        self._unplugged = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def unplug(self):
        if not self._unplugged.is_set():
            self._unplugged.set()
            self._thread.join()
            self.link.unlink()
            os.close(self._near)
            os.close(self._far)

    def _serve(self):
        unsent = b""
        while not self._unplugged.is_set():
            readable, writable, _ = select.select([self._near], [self._near] * bool(unsent), [], 0.02)
            if writable:
                unsent = unsent[os.write(self._near, unsent) :]
            if readable or not unsent:
                unsent += self.answer(os.read(self._near, 4096) if readable else b"")
