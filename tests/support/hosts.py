"""Two computers on one cable, made of network namespaces. Neither has any way to this machine's own network."""

import subprocess
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import pytest

ADDRESSES = "192.0.2.1", "192.0.2.2"  # from the range that is reserved for examples
_HOLD = ["sh", "-c", "echo made; exec cat"]  # keeps a namespace until its standard input closes


class Host(NamedTuple):
    """A namespace, which lives as long as one process."""

    pid: int

    @property
    def prefix(self):
        """Return the words that make a command run on this host."""
        return ["nsenter", f"--target={self.pid}", "--user", "--net", "--preserve-credentials"]

    def run(self, *words):
        """Run a command on this host, and return its output."""
        done = subprocess.run([*self.prefix, *map(str, words)], capture_output=True, text=True)
        if done.returncode:
            raise OSError(f"{words[0]}: {done.stderr.strip()}")
        return done.stdout


@contextmanager
def two_hosts():
    """Give the hosts that have `ADDRESSES`, or skip the test with the reason why this system will not make them."""
    with ExitStack() as stack:

        def new_host(*command):
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            holder = stack.enter_context(subprocess.Popen([*command, *_HOLD], text=True, **pipes))
            if not holder.stdout.readline():
                raise OSError(holder.stderr.read().strip())
            return Host(holder.pid)

        try:
            first = new_host("unshare", "--user", "--map-root-user", "--net")
            second = new_host(*first.prefix, "unshare", "--net")
            first.run("ip", "link", "add", "cable", "type", "veth", "peer", "name", "cable", "netns", second.pid)
            for host, address in zip((first, second), ADDRESSES, strict=True):
                host.run("ip", "address", "add", f"{address}/24", "dev", "cable")
                host.run("ip", "link", "set", "cable", "up")
                host.run("ip", "link", "set", "lo", "up")
        except OSError as error:
            pytest.skip(f"this system will not make a second host as a network namespace: {error}")
        yield first, second
