"""The daemon's loop: one thread takes each measurement from its source, by a worker, to the journal and the outputs."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

import zmq

from titerwatch.daemon.commands.actions import carry_out
from titerwatch.daemon.commands.inbox import PATIENCE_SECONDS, open_inbox, serve_inbox
from titerwatch.daemon.commands.requests import BatchChange, Command, Reload, Reply, Resend, WithdrawnError
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.heartbeat import remove_heartbeat
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.pipeline.arrivals.queues import ATTEMPTS
from titerwatch.daemon.pipeline.arrivals.sources import Sources
from titerwatch.daemon.pipeline.bundles.jobs import STRANDED
from titerwatch.daemon.pipeline.forwarder import Forwarders
from titerwatch.daemon.pipeline.lab.folders import LabFolders
from titerwatch.daemon.pipeline.mailbox import Mailbox
from titerwatch.daemon.pipeline.plant_link import PlantLink
from titerwatch.daemon.pipeline.recorder import Recorder
from titerwatch.daemon.pipeline.reloading import Reloader
from titerwatch.daemon.pipeline.threads import running
from titerwatch.daemon.pipeline.upkeep.chores import Chores
from titerwatch.daemon.pipeline.upkeep.updater import Updater
from titerwatch.daemon.system.heap import Heap
from titerwatch.daemon.worker.messages import Done, Job, Join, Joined, Outcome
from titerwatch.daemon.worker.pool import Pool

log = logging.getLogger(__name__)
TICK_SECONDS = 0.5
FIRST_SCAN_SECONDS = 2.0
FIRST_SCAN_POLL_SECONDS = 0.005


class Pipeline:
    """Serves one config. A worker gets two kinds of job: a `Job` of files to read, or a `Join` of bundled spectra."""

    def __init__(self, config: Config, journal: Journal, pool: Pool, reloader: Reloader) -> None:
        self._config, self._journal, self._pool, self._reloader = config, journal, pool, reloader
        self._recorder = Recorder(config, journal, pool.models)
        self._bundles = self._recorder.bundles
        self._mailbox = Mailbox()
        self._sources = Sources(config, journal, self._mailbox)
        self._lab = LabFolders(config, journal, self._recorder.monitoring, self._sources.losses)
        self._outputs = Forwarders(config, journal)
        self._plant = PlantLink(config, journal, pool.models, self._mailbox, self._carry_out) if config.plant else None
        self._chores = Chores(config, journal, pool, reloader, self._sources, self._recorder, self._outputs)
        self._updater = Updater(config, journal)
        self._heap = Heap()

    def run(self, stopping: threading.Event, page: str | None, on_ready: Callable[[], object]) -> None:
        """Serve until `stopping` is set or a new config is ready to take over. `page` is the live page's address."""
        self._chores.page = page
        try:
            with closing(self._mailbox), closing(self._updater):
                open_inbox(self._config.state)
                threads = [*self._outputs.threads(), *self._sources.threads(), *self._lab.threads(self.submit)]
                if self._plant:
                    threads.append(self._plant.thread())
                with running(threads, self._mailbox):
                    self._begin()
                    on_ready()
                    self._loop(stopping)
                self._mailbox.deliver()
                self._chores.save_at_stop()
        finally:
            remove_heartbeat(self._config.state)

    # The way of a measurement

    def _loop(self, stopping: threading.Event) -> None:
        """Sleep until a source, a worker or the next tick needs something, and then move everything on."""
        poller = zmq.Poller()
        poller.register(self._pool.socket, zmq.POLLIN)
        poller.register(self._mailbox.fileno(), zmq.POLLIN)
        next_tick = time.monotonic() + TICK_SECONDS
        while not stopping.is_set() and not self._reloader.prepared:
            milliseconds_to_tick = round(1000 * (next_tick - time.monotonic())) + 1
            poller.poll(max(0, milliseconds_to_tick))

            # 1. What the sources have offered joins their queues.
            self._mailbox.deliver()

            # 2. Workers that have answered get their next jobs first, so that they run while the journal is written.
            answered = list(self._pool.receive())
            for job, reply in answered:
                if isinstance(job, Job) and isinstance(reply, Done):
                    self._sources.finish(job, reply.outcomes)
            self._dispatch()

            # 3. Their answers are judged and stored, and the outputs fetch them from the journal.
            for job, reply in answered:
                if isinstance(job, Job) and isinstance(reply, Done):
                    self._store(job, reply.outcomes)
                    self._heap.after_job(len(job.arrivals))
                elif isinstance(job, Join) and isinstance(reply, Joined):
                    self._recorder.record_joined(job, reply)
                self._outputs.wake()

            # 4. A spectrum that was stored may have completed a bundle.
            self._dispatch()

            if time.monotonic() >= next_tick:
                self._tick()
                next_tick = time.monotonic() + TICK_SECONDS

    def _dispatch(self) -> None:
        """Give a job to each idle worker, unless the disk has no room for the results. Bundles go before files."""
        if self._chores.disk.is_full:
            return
        while self._pool.has_idle:
            job = self._bundles.next_job() or self._sources.queues.next_job()
            if job is None:
                return
            job.models = self._recorder.monitoring.deployments
            self._pool.submit(job)

    def _store(self, job: Job, outcomes: list[Outcome]) -> None:
        """Commit a job's outcomes, and only then give its source a receipt for each."""
        results = self._recorder.record(job, outcomes)
        self._sources.give_receipts(job, outcomes, results)

    # What has waited too long

    def _tick(self) -> None:
        """Do what is due by the clock: take commands, stop waiting for what has not come, and do the chores."""
        self._chores.measure_disk()
        self._reloader.advance()
        self._retry_lost_jobs()
        serve_inbox(self._config.state, self._carry_out)
        self._bundles.close_overdue(self._sources.queues.length)
        self._dispatch()
        for source, frame, cause in self._sources.overdue_frames():
            self._recorder.record(Job(source, [frame]), [Outcome("not ready", cause)])
        if not self._chores.disk.is_full and self._updater.step():
            self._recorder.monitoring.reload()
        if self._plant:
            with self._recorder.monitoring.transaction():
                self._plant.tick(self._recorder.monitoring.alarms, self._chores.disk.is_full)
        self._lab.update()
        self._chores.run()

    def _retry_lost_jobs(self) -> None:
        """Queue again the jobs of workers that died or hung. One that has had all its attempts is stored as failed."""
        for job, fate in self._pool.supervise():
            cause = f"stopped {ATTEMPTS} workers in a row; the last one {fate}"
            if isinstance(job, Job) and not self._sources.queues.retry(job):
                self._store(job, [Outcome("crashes", cause)])
            elif isinstance(job, Join) and not self._bundles.retry(job):
                self._recorder.record_joined(job, self._bundles.failed(job, cause))

    # Commands

    def submit(self, command: Command, user: str) -> Reply:
        """Have the loop carry out another thread's command, and return the reply. A refused command never runs."""
        try:
            return self._mailbox.ask(partial(self._carry_out, command, user), PATIENCE_SECONDS)
        except WithdrawnError as error:
            return Reply([str(error)], is_refusal=True)

    def _carry_out(self, command: Command, user: str) -> Reply:
        """Carry out a command on the journal, have the running parts take up the change, and return the reply."""
        with self._journal.transaction():
            self._outputs.save_progress()
        reply = carry_out(command, user, self._config, self._journal)
        self._recorder.monitoring.reload()
        if isinstance(command, BatchChange | Resend):
            self._outputs.rewind()
        if isinstance(command, Reload):
            self._reloader.wanted.set()
        if reply.lines and not reply.is_refusal:
            log.info("%s: %s", user, reply.lines[-1])
        self._chores.write_heartbeat()
        self._outputs.wake()
        return reply

    # The start

    def _begin(self) -> None:
        """Wait for the folders and the plant's tags, settle what an earlier config left waiting, and tick once.

        The wait is short, since a share that hangs must not keep the other sources from starting.
        """
        deadline = time.monotonic() + FIRST_SCAN_SECONDS
        while time.monotonic() < deadline and not self._have_all_begun():
            time.sleep(FIRST_SCAN_POLL_SECONDS)
            self._mailbox.deliver()
        self._mailbox.deliver()
        for monitor, count in self._recorder.close_stranded().items():
            self._sources.losses.add(monitor, count, STRANDED)
        self._tick()

    def _have_all_begun(self) -> bool:
        """Return whether the sources have reported, the outputs are open, and the plant's tags have been tried."""
        has_tried_plant = self._plant is None or self._plant.has_tried
        return self._sources.have_all_reported and self._outputs.are_open and has_tried_plant
