"""The name that tells a daemon's points from those of others, where the config gives none."""

import hashlib
import socket

from titerwatch.daemon.journal.reader import JournalReader

DIGITS = 6  # of the hash of the state folder's path


def usual_station(journal: JournalReader) -> str:
    """Return the station that this state folder has had, or else the host's name with a hash of the folder's path.

    Both come from the configs in the audit log. Those of 0.1.0 always name a station, if only the host.
    """
    configs = [change.detail for change in reversed(journal.changes.of_kind("config"))]
    state = configs[0]["state"] if configs else ""
    for config in configs:
        influxdb = config["outputs"].get("influxdb") or {}
        if config["state"] == state and influxdb.get("station"):
            return str(influxdb["station"])
    return f"{socket.gethostname()}-{hashlib.sha256(state.encode(errors='replace')).hexdigest()[:DIGITS]}"
