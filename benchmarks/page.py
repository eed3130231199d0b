"""The page in Chromium, on a real daemon with fifty monitors, a million simulated results and fast new data.

`--minutes` is how long two tabs stay open. `--keep FOLDER` keeps the history, which is slow to make, for later runs.
"""

import argparse
import hashlib
import shutil
import sqlite3
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import batched, cycle
from pathlib import Path
from threading import Event
from typing import NamedTuple

import msgspec
import numpy as np
from harness import MODELS, Daemon, Drop, running_daemon, scratch, spectra, spread
from playwright.sync_api import Browser, Page, sync_playwright

from titerwatch.core.result import Result
from titerwatch.daemon.commands.batches.periods import Period
from titerwatch.daemon.journal.records import LabResult, Marks
from titerwatch.daemon.journal.stores.measurements import Timing
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.monitoring.events import AlarmEvent
from titerwatch.daemon.state import JOURNAL_FILE
from titerwatch.daemon.times import DAY, MINUTE, now
from titerwatch.daemon.web.views.live import SHARED_SECONDS
from titerwatch.daemon.worker.messages import Measured

MONITORS = [f"tank{number:02}" for number in range(50)]
BUSIEST = MONITORS[0]  # which has half of the history, and half of the new data
RESULTS, SPAN, BATCHES, ALARMS, LAB_VALUES = 10**6, 30 * DAY, 12, 40, 90  # the last three are for each monitor
STEP, BATCH_LENGTH, PHASES = SPAN // RESULTS, SPAN // BATCHES, ("inoculation", "growth", "harvest")
LEVEL, NOISE, UNIT = 5e5, 1e4, "PFU/mL"
RATE = 20  # new spectra a second
TABS, ROUNDS = 6, 5
WINDOW_SECONDS, LOOP_SECONDS, PAUSE_SECONDS = 2, 20, 30
FIRST_SCREEN_SECONDS, ZOOM_SECONDS, MOST_GROWTH = 1.0, 0.2, 1.1

# A frame's callbacks come before it is painted, so the clock stops in the task that follows.
WHEN_DRAWN = """async (isDrawn) => {
    do await new Promise(requestAnimationFrame); while (!isDrawn());
    await new Promise(setTimeout);
    return performance.now() / 1000;
}"""
OVERVIEW = f"() => document.querySelectorAll('.tile .spark').length === {len(MONITORS)}"
TREND = "() => document.querySelector('.trend[aria-busy=false] canvas')"
ZOOM = f"""async (button) => {{
    const [started, summary] = [performance.now() / 1000, () => document.querySelector('.trend summary').textContent];
    const before = summary();
    button.click();
    return await ({WHEN_DRAWN})(() => summary() !== before && ({TREND})()) - started;
}}"""


class Cost(NamedTuple):
    """What one action took, in seconds. The processor times include whatever else went on meanwhile."""

    clock: float
    daemon: float
    browser: float


class Size(NamedTuple):
    """What a tab holds after a garbage collection."""

    heap_bytes: float
    nodes: float
    listeners: float


def add_results(journal: Journal, began: int, numbers: range) -> None:
    """Store these results of a history that began at this time. They have no spectra, which no timed view reads."""
    rng, model = np.random.default_rng(numbers.start), hashlib.sha256(Path(MODELS["probe"]).read_bytes()).hexdigest()
    usual = Result(sample="", analyte="titer", unit=UNIT, quality="good", reasons=[], sound=True)
    for some in batched(numbers, 20_000, strict=False):
        with journal.transaction():
            for number, (noise, t2, q) in zip(some, rng.normal(size=(len(some), 3)).tolist(), strict=True):
                monitor = BUSIEST if number % 2 else MONITORS[1 + number // 2 % (len(MONITORS) - 1)]
                age, name, value, digest = number * STEP, f"s{number}", LEVEL + NOISE * noise, number.to_bytes(32)
                timing = Timing(began + age, "modified", None, began + age)
                measured = Measured(name, "", None, None, "", {}, digest)
                measurement = journal.measurements.add(monitor, f"{name}.txt", measured, {}, timing, digest)
                interval = {"value": value, "low": value - 2 * NOISE, "high": value + 2 * NOISE}
                result = msgspec.structs.replace(usual, sample=name, t2=abs(t2) / 5, q=abs(q) / 5, **interval)
                marks = Marks(began + age, False, *batch_and_phase(monitor, age))
                journal.results.add(measurement, monitor, model, result, marks)


def batch_and_phase(monitor: str, age: int) -> tuple[str, str]:
    """Return what a monitor is in at this age of the history. Its last phase goes on."""
    batch, phase = divmod(min(age, SPAN - 1) * len(PHASES) // BATCH_LENGTH, len(PHASES))
    return f"{monitor}-B{batch:02}", PHASES[phase]


def add_events(journal: Journal, monitor: str, began: int) -> None:
    """Store a monitor's batches and phases, its answered alarms and its lab values."""
    for age in range(0, SPAN, BATCH_LENGTH // len(PHASES)):
        period = Period(began + age, None, *batch_and_phase(monitor, age))
        journal.changes.add("ann", "batch", monitor, period._asdict() | {"action": "start", "reason": ""})
    for moment, kind in zip(range(began, began + SPAN, SPAN // ALARMS), cycle(("drift", "warning", "specification"))):
        raised = AlarmEvent(0, kind, monitor, "titer", "raised", moment, "a simulated alarm", LEVEL, stored=moment)
        raised = msgspec.structs.replace(raised, alarm=journal.deliveries.last_id("alarms") + 1)
        journal.alarms.add(raised)
        journal.alarms.add(msgspec.structs.replace(raised, state="acknowledged", time=moment + MINUTE, user="ann"))
        journal.alarms.add(msgspec.structs.replace(raised, state="cleared", time=moment + 9 * MINUTE, active=False))
    for moment in range(began + DAY // 10, began + SPAN, SPAN // LAB_VALUES):
        near = journal.results.get(journal.results.before(monitor, "titer", moment, 0))
        lab = LabResult(0, monitor, "titer", near.sample, near.time, LEVEL, near.id, near.value, 2 * NOISE, None, "ann")
        journal.lab.add(msgspec.structs.replace(lab, unit=UNIT, model=near.model))


def prepare_history(folder: Path) -> None:
    """Make the history in this folder, or bring the one that is there up to the present."""
    folder.mkdir(parents=True, exist_ok=True)
    with Journal.open(folder) as journal:
        stored = journal.results.last_id()
        began = journal.results.get(1).time if stored else now() - SPAN
        add_results(journal, began, range(stored, (now() - began) // STEP))
        if not journal.alarm_events(1):
            with journal.transaction():
                for monitor in MONITORS:
                    add_events(journal, monitor, began)


@contextmanager
def fast_data(daemon: Daemon) -> Iterator[list[float]]:
    """Drop spectra while the context lasts. The list that it gives grows by each one's delay until it was stored."""
    contents, rng, delays, stop = spectra(1000), np.random.default_rng(0), [], Event()
    sources = [source for other in MONITORS for source in (other, BUSIEST)]

    def next_round() -> list[Drop]:
        """Return a spectrum for each monitor, and as many for the busiest. A repeat would be called frozen."""
        drops = [
            Drop(number / RATE, source, daemon.folder / f"staged{number}.txt") for number, source in enumerate(sources)
        ]
        for drop in drops:
            drop.file.write_bytes(contents[rng.integers(len(contents))][:-8] + b"%06d\r\n" % rng.integers(10**6))
        return drops

    def play() -> None:
        with closing(sqlite3.connect(daemon.folder / "state" / JOURNAL_FILE)) as journal:
            while not stop.is_set():
                delays.extend(np.concatenate(list(daemon._replace(journal=journal).play(next_round()).values())))

    daemon.play(next_round())  # so that every monitor has a present value
    with ThreadPoolExecutor(1) as thread:
        playing = thread.submit(play)
        try:
            yield delays
        finally:
            stop.set()
        playing.result()


def own_seconds(daemon: Daemon) -> float:
    """Return the processor time of the daemon's own process, which has its loop and serves the page."""
    return sum(daemon.process.cpu_times()[:2])


def browser_seconds(browser: Browser) -> float:
    """Return the processor time of all of Chromium's processes."""
    session = browser.new_browser_cdp_session()
    seconds = sum(process["cpuTime"] for process in session.send("SystemInfo.getProcessInfo")["processInfo"])
    session.detach()
    return seconds


def cost_of(daemon: Daemon, browser: Browser, action, *arguments) -> Cost:
    """Return the cost of an action, which gives its own time by the page's clock."""
    of_daemon, of_browser = own_seconds(daemon), browser_seconds(browser)
    clock = action(*arguments)
    return Cost(clock, own_seconds(daemon) - of_daemon, browser_seconds(browser) - of_browser)


def meets(job: str, costs: list[Cost], most_seconds: float) -> bool:
    """Print what a job costs, and return whether even its slowest round met the target."""
    (clock, of_daemon, of_browser), worst = np.median(costs, axis=0) * 1e3, max(costs).clock
    print(f"{job}: median {clock:.0f} ms, worst {worst * 1e3:.0f} ms (target {most_seconds * 1e3:.0f})", end="; ")
    print(f"processor time {of_daemon:.0f} ms in the daemon and {of_browser:.0f} ms in Chromium", flush=True)
    return worst < most_seconds


def new_tab(browser: Browser) -> Page:
    """Return a blank tab with nothing cached, once its window has opened."""
    tab = browser.new_page(viewport={"width": 1920, "height": 1080})
    tab.wait_for_timeout(WINDOW_SECONDS * 1e3)
    return tab


def draw(tab: Page, address: str, is_drawn: str) -> float:
    """Open an address, and return the seconds from the start of that navigation until it is drawn."""
    tab.goto(address, wait_until="commit")
    return tab.evaluate(f"({WHEN_DRAWN})({is_drawn})")


def time_views(daemon: Daemon) -> None:
    """Print what each view costs the daemon."""
    busiest, end = f"monitor={BUSIEST}&analyte=titer", now()
    overlaid = "".join(f"&batch={batch_and_phase(BUSIEST, age)[0]}" for age in range(0, SPAN, BATCH_LENGTH))
    views = {
        "live": "live",
        "sparks, 8 hours": f"sparks?start={end - DAY // 3}",
        "trend, 8 hours": f"trend?{busiest}&start={end - DAY // 3}",
        "trend, 30 days": f"trend?{busiest}&start={end - SPAN}",
        "overlay, 12 batches": f"overlay?{busiest}{overlaid}",
        "history": "history",
        "history, a search in vain": "history?text=nowhere",
        "batches": "batches",
        "calibration": f"calibration?{busiest}",
    }
    for name, path in views.items():
        address, spent, seconds = f"{daemon.page}/api/{path}", [], []
        for _ in range(2 * ROUNDS):
            time.sleep(SHARED_SECONDS)  # or it would be given the last answer
            started, before = time.perf_counter(), own_seconds(daemon)
            with urllib.request.urlopen(address) as response:
                size = len(response.read())
            seconds.append(time.perf_counter() - started)
            spent.append(own_seconds(daemon) - before)
        each = np.mean(spent)
        print(f"{name}: {np.median(seconds) * 1e3:.0f} ms, processor time {each * 1e3:.0f} ms, {size / 1e3:.0f} kB")


def time_drawing(daemon: Daemon, browser: Browser) -> bool:
    """Time first screens in new tabs, and zooms from the whole month down to twenty minutes."""
    month, met = f"trends?monitor={BUSIEST}&start={now() - SPAN}&end={now()}", []
    for job, screen, is_drawn in ("First screen, the overview", "", OVERVIEW), ("First screen, a month", month, TREND):
        costs = []
        for _ in range(ROUNDS):
            with closing(new_tab(browser)) as tab:
                costs.append(cost_of(daemon, browser, draw, tab, f"{daemon.page}/#/{screen}", is_drawn))
        met.append(meets(job, costs, FIRST_SCREEN_SECONDS))
    with closing(new_tab(browser)) as tab:
        draw(tab, f"{daemon.page}/#/{month}", TREND)
        button = tab.get_by_role("button", name="Zoom in").element_handle()
        costs = [cost_of(daemon, browser, button.evaluate, ZOOM) for _ in range(11)]
    return meets("A zoom", costs, ZOOM_SECONDS) and all(met)


def time_loop(daemon: Daemon, browser: Browser, delays: list[float]) -> None:
    """Print how long new spectra take to be stored, with no tab open and with several."""
    for count in (0, TABS):
        tabs = [new_tab(browser) for _ in range(count)]
        for tab, (screen, is_drawn) in zip(tabs, cycle(watched_screens().values())):
            draw(tab, f"{daemon.page}/#/{screen}", is_drawn)
        time.sleep(2 * len(MONITORS) / RATE)  # one round of spectra, so that no delay from before is counted
        seen, spent = len(delays), own_seconds(daemon)
        time.sleep(LOOP_SECONDS)
        share = (own_seconds(daemon) - spent) / LOOP_SECONDS
        print(f"With {count} tabs: {share:.0%} of a core; file to result {spread(np.array(delays[seen:]))}", flush=True)
        for tab in tabs:
            tab.close()


def watched_screens() -> dict[str, tuple[str, str]]:
    """Return the screens that follow the present: each one's address, and how to tell that it is drawn."""
    return {"overview": ("", OVERVIEW), "trend": (f"trends?monitor={BUSIEST}", TREND)}


def log_stays_small(daemon: Daemon) -> bool:
    """Pause a download of all results, and return whether the journal's log is started afresh meanwhile."""
    log, sizes, starts = daemon.folder / "state" / f"{JOURNAL_FILE}-wal", [], set()
    with urllib.request.urlopen(f"{daemon.page}/api/export") as download:
        download.read(10**6)
        for _ in range(PAUSE_SECONDS):
            time.sleep(1)
            sizes.append(log.stat().st_size / 1e6)
            with log.open("rb") as file:
                starts.add(file.read(24)[16:])  # SQLite gives the log a new salt whenever it starts it afresh
    print(f"A paused download: the log went from {sizes[0]:.1f} to {sizes[-1]:.1f} MB, in {len(starts)} fillings")
    return len(starts) > 2


def size_of(tab: Page) -> Size:
    """Return the least of a few looks, since a request that is under way holds memory too."""
    session, looks = tab.context.new_cdp_session(tab), []
    for _ in range(3):
        session.send("HeapProfiler.collectGarbage")
        counts = session.send("Memory.getDOMCounters")
        looks.append((session.send("Runtime.getHeapUsage")["usedSize"], counts["nodes"], counts["jsEventListeners"]))
    session.detach()
    return Size(*np.min(looks, axis=0))


def growth_of(sizes: list[Size]) -> np.ndarray:
    """Return the least size in the last quarter of a run over that in the first. A leak lifts that floor."""
    settled = sizes[min(len(sizes) // 3, 5) :]  # the first minutes add compiled code, and alarms
    quarter = max(len(settled) // 4, 1)
    return np.min(settled[-quarter:], axis=0) / np.min(settled[:quarter], axis=0)


def tabs_stay_small(daemon: Daemon, browser: Browser, minutes: int) -> bool:
    """Leave two tabs open, and return whether each is as small at the end as when it had settled."""
    tabs, sizes = {name: new_tab(browser) for name in watched_screens()}, {}
    for name, (screen, is_drawn) in watched_screens().items():
        draw(tabs[name], f"{daemon.page}/#/{screen}", is_drawn)
    for minute in range(1, minutes + 1):
        tabs["trend"].wait_for_timeout(60_000)
        for name, tab in tabs.items():
            if not tab.locator("footer").inner_text().startswith("Live"):
                raise SystemExit(f"The {name} is no longer live")
            sizes.setdefault(name, []).append(size := size_of(tab))
            held = f"{size.heap_bytes / 1e6:.2f} MB, {size.nodes} nodes, {size.listeners} listeners"
            print(f"Minute {minute}, the {name}: {held}", flush=True)
    growths = {name: growth_of(own) for name, own in sizes.items()}
    for name, growth in growths.items():
        print("The {} grew by {:+.1%} of its heap, {:+.1%} of nodes, {:+.1%} of listeners".format(name, *growth - 1))
    return all(growth.max() < MOST_GROWTH for growth in growths.values())


def main(minutes: int = 60, keep: Path | None = None) -> bool:
    limits = {"titer": {"low": LEVEL / 2, "high": LEVEL * 1.4}}
    monitors = {name: {"sources": [name], "model": MODELS["probe"], "limits": limits} for name in MONITORS}
    for name in MONITORS[-5:]:  # so that some alarms stand
        monitors[name]["limits"] = {"titer": {"high": LEVEL / 2}}
    with scratch() as folder, sync_playwright() as playwright:
        prepare_history(history := keep or folder)
        with (
            running_daemon(*MONITORS, model=MODELS["probe"], history=history, monitors=monitors) as daemon,
            playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
        ):
            with fast_data(daemon) as delays:
                met = [time_drawing(daemon, browser), log_stays_small(daemon)]
                time_loop(daemon, browser, delays)
                if minutes > 1:  # growth takes two looks
                    met.append(tabs_stay_small(daemon, browser, minutes))
            time_views(daemon)
    return all(met)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--keep", type=Path)
    raise SystemExit(0 if main(**vars(parser.parse_args())) else "Missed a target")
