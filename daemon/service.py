"""Start the daemon's parts in order, and stop them in reverse."""

import logging
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.check import check_config, output_mistakes, server_mistakes, state_mistakes
from titerwatch.daemon.commands.inbox import account
from titerwatch.daemon.commands.models import deployment_of, note_deployment
from titerwatch.daemon.commands.renaming import follow_renames
from titerwatch.daemon.config.file import ConfigError, load_config
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.maintenance.disk import free_bytes
from titerwatch.daemon.pipeline.loop import Pipeline
from titerwatch.daemon.pipeline.prepared_config import PreparedConfig, prepare
from titerwatch.daemon.pipeline.reloading import Reloader
from titerwatch.daemon.state import locked
from titerwatch.daemon.system.systemd import notify_systemd

log = logging.getLogger(__name__)
THREAD_SWITCH_SECONDS = 0.001  # a busy page or output may hold up a new reading for this long at a time


def run(
    path: Path,
    stopping: threading.Event,
    reloading: threading.Event | None = None,
    on_ready: Callable[[str | None], object] = lambda page: None,
) -> None:
    """Serve the config at `path` until `stopping` is set, and read it again whenever `reloading` is set.

    `on_ready` is given the page's address, or None if there is no page, once for each config that serves.
    """
    config = load_config(path)
    if mistakes := state_mistakes(config) + output_mistakes(config.outputs) + server_mistakes(config):
        raise ConfigError(path, mistakes)
    sys.setswitchinterval(THREAD_SWITCH_SECONDS)
    with ExitStack() as stack:
        stack.enter_context(locked(config.state))
        free_bytes(config.state)  # on a full disk this gives up the reserve, which opening the journal may need
        journal = stack.enter_context(Journal.open(config.state))
        reloader = stack.enter_context(closing(Reloader(path, config.state, reloading or threading.Event())))
        try:
            first = prepare(path, config, stopping)
        except TiterwatchError:
            check_config(path)  # names the key, where the config is to blame
            raise
        if first:
            _Service(path, journal, reloader, stopping, on_ready).run(first)
    log.info("stopped")


@dataclass
class _Service:
    """Serves one config after another on the same journal."""

    path: Path  # of the config
    journal: Journal
    reloader: Reloader
    stopping: threading.Event
    on_ready: Callable[[str | None], object]

    def run(self, first: PreparedConfig) -> None:
        """Serve the first config, and then each that a reload prepares. If one cannot start, the last one goes on."""
        self._serve(first)
        config = first.config
        while not self.stopping.is_set() and (new := self.reloader.take()):
            models = {name: deployment_of(self.journal, name) for name in config.monitors}
            reloads_before = self.reloader.count
            try:
                self._serve(new, is_reload=True)
                config = new.config
            except TiterwatchError as error:
                if self.reloader.count != reloads_before:  # it had started well, so this is no fault of the config
                    raise
                self.reloader.end(str(error))  # such as a port that is taken, which shows only now
                if old := prepare(self.path, config, self.stopping, models):
                    # The journal has the new config's models on record by now, so it must be told of the return.
                    restored = {name: models[name] for name in new.new_models if name in models}
                    self._serve(old._replace(new_models=restored))
        notify_systemd("STOPPING=1")

    def _serve(self, prepared: PreparedConfig, is_reload: bool = False) -> None:
        """Run a config's servers and its loop, until the daemon is stopped or another config is ready."""
        config, pool = prepared.config, prepared.pool
        with closing(pool), ExitStack() as servers:
            self._put_on_record(prepared)
            pipeline = Pipeline(config, self.journal, pool, self.reloader)
            addresses = {
                key: servers.enter_context(server(config, pipeline.submit, pool.models))
                for key, server in prepared.servers.items()
            }
            page = addresses.get("web")
            pipeline.run(self.stopping, page, on_ready=partial(self._announce, prepared, page, is_reload))

    def _announce(self, prepared: PreparedConfig, page: str | None, is_reload: bool) -> None:
        """Tell the log, systemd and the caller that a config now serves."""
        if is_reload:
            self.reloader.end(None)
        watching = f"watching {', '.join(prepared.config.sources)}"
        if page:
            watching += f"; the page is at {page}"
        log.info("ready: titerwatch %s with %d worker(s), %s", version("titerwatch"), len(prepared.pool.pids), watching)
        notify_systemd("READY=1")
        self.on_ready(page)

    def _put_on_record(self, prepared: PreparedConfig) -> None:
        """Put the config, its models and what it renames in the audit log, each under the name of its file's owner."""
        config, journal = prepared.config, self.journal
        settings = config.model_dump(mode="json", serialize_as_any=True, fallback=str)
        settings |= {"release": version("titerwatch"), "host": socket.gethostname()}
        before = journal.changes.last("config")
        is_changed = before is None or before.detail != settings
        with journal.transaction():
            if is_changed:
                journal.changes.add(account(self.path.resolve()), "config", "", settings)
                journal.files.retry_problems()
            for name, deployment in prepared.new_models.items():
                file = config.monitors[name].model or self.path
                owner = account(file.resolve() if file.exists() else None)
                note_deployment(journal, name, deployment, owner, step="config", reason="", file=file.name)
            if before and is_changed:
                follow_renames(journal, account(self.path.resolve()), config.priority_of)
