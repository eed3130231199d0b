"""A batch's report."""

import math
from typing import Any

from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.config import Config
from titerwatch.daemon.journal.history import History
from titerwatch.daemon.journal.records import rfc3339


def batch_report(config: Config, journal: History, batch: str) -> dict[str, Any]:
    monitors, removed = [], journal.removed_results()
    for name, monitor in config.monitors.items():
        for _, start, end in (one for one in journal.batches(name) if one[0] == batch):
            statistics = journal.batch_statistics(name, batch)
            for one in statistics:
                squares, good = one.pop("squares"), int(one["good"])
                spread = math.sqrt(max(squares - one["mean"] ** 2, 0) * good / (good - 1)) if good > 1 else None
                limits = monitor.limits.get(one["analyte"])
                one |= {"good": good, "sd": spread, "limits": limits.model_dump() if limits else {}}
            lab = [one for analyte in journal.analytes(name) for one in journal.lab_results(name, analyte)]
            changes = [one for one in journal.changes() if one.monitor == name and one.kind != "limits"]
            monitors.append(
                {
                    "monitor": name,
                    "start": rfc3339(start),
                    "end": rfc3339(end),
                    "statistics": statistics,
                    "alarms": [one.public() for one in journal.alarms_during([name, *monitor.sources], start, end)],
                    "lab": [
                        one.public()
                        for one in lab
                        if one.result > removed and journal.result(one.result).batch == batch
                    ],
                    "changes": [
                        one.public() for one in changes if start <= one.time <= end or one.detail.get("batch") == batch
                    ],
                }
            )
    if not monitors:
        raise TiterwatchError(f"there are no results of the batch {batch}")
    return {"batch": batch, "monitors": monitors, "audit": journal.head()}
