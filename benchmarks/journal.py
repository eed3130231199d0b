"""The page and the commands that read a journal, with a week of simulated results and ten times that."""

from itertools import count

import numpy as np
import urllib3
from commands import OTHERS, race
from harness import outputs_to, points, running_daemon, running_influxdb
from timing import best_seconds, report

from titerwatch.daemon.times import now
from titerwatch.simulation.qualify.waiting import wait_for

WEEK = 10_000  # readings, a minute apart


def get(url):
    assert urllib3.request("GET", url).status == 200, url


def on_the_page(daemon, server, size):
    page, span = daemon.page, f"start={now() - (size + 9) * 60 * 10**6}"
    since, every = f"time > now() - {size + 9}m", f"time({size // 10}s)"
    for job, path, query in (
        (
            "trend",
            f"trend?monitor=probe&analyte=titer&{span}",
            f"min(value), max(value) FROM result WHERE {since} GROUP BY {every}",
        ),
        ("export", "export?start=0", "* FROM result"),
        ("present state", "live", None),
    ):
        contenders = {"titerwatch": lambda path=path: get(f"{page}/api/{path}")}
        if query:
            contenders["InfluxDB"] = lambda query=query: get(f"{server.url}/query?db=pat&q=SELECT {query}")
        report(f"The page's {job}, {size} results", best_seconds(contenders, 2))
    report(f"/metrics, {size} results", best_seconds({"titerwatch": lambda: get(f"{page}/metrics")}))


def by_command(daemon, size):
    config, journal, copies = daemon.folder / "config.yaml", daemon.folder / "state" / "journal.sqlite", count()
    race(f"status, {size} results", lambda: ["status", config])
    race(f"results --csv, {size} results", lambda: ["results", config, "--csv"], [*OTHERS, "export", journal])
    race(f"verify, {size} results", lambda: ["verify", config], rounds=1)
    script = [*OTHERS, "backup", journal, daemon.folder / "copy"]
    race(f"backup, {size} results", lambda: ["backup", config, daemon.folder / f"copy{next(copies)}"], script, 1)


def main() -> bool:
    for size in (WEEK, 10 * WEEK):
        with running_influxdb() as server, running_daemon("probe", outputs=outputs_to(server)) as daemon:
            daemon.fill(np.random.default_rng().normal(5e5, 1e4, size), 60)
            wait_for(lambda size=size: points(server) > size, "InfluxDB to have them")
            on_the_page(daemon, server, size)
            by_command(daemon, size)
    return True
