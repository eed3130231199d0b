"""The name that tells a daemon's points from those of others, where the config gives none."""

import hashlib
import socket
from operator import attrgetter

from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.records import Change

DIGITS = 6  # of the hash of the state folder's path


def usual_station(journal: JournalReader) -> str:
    """Return the station that this daemon has had, or else its first host's name with a hash of its first path.

    Both come from the configs in the audit log. Those of 0.1.0 always name a station, if only the host.
    """
    configs = [change.detail for change in _own_configs(journal)]
    for config in reversed(configs):
        if station := (config["outputs"].get("influxdb") or {}).get("station"):
            return str(station)
    state = configs[0]["state"] if configs else ""
    host = next((config["host"] for config in configs if "host" in config), socket.gethostname())
    return f"{host}-{hashlib.sha256(state.encode(errors='replace')).hexdigest()[:DIGITS]}"


def _own_configs(journal: JournalReader) -> list[Change]:
    """Return the configs since the state folder was last copied to another path or host, oldest first.

    A copy may run beside its original. A restore replaces it, and under a new station would send each point twice.
    """
    configs: list[Change] = []
    is_restored = False
    for change in sorted(journal.changes.of_kind("config") + journal.changes.of_kind("restore"), key=attrgetter("id")):
        if change.kind == "config":
            if configs and not is_restored and _is_elsewhere(configs[-1], change):
                configs = []
            configs.append(change)
        is_restored = change.kind == "restore"
    return configs


def _is_elsewhere(earlier: Change, later: Change) -> bool:
    """Return whether two configs differ in their folder or their host. Those of 0.1.0 state no host."""
    return any(key in earlier.detail and earlier.detail[key] != later.detail.get(key) for key in ("state", "host"))
