"""Start the daemon's parts in order, and stop them in reverse."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack, closing
from importlib import import_module
from pathlib import Path

from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.check import check_config, door_mistakes, monitor_mistakes, output_mistakes, state_mistakes
from titerwatch.daemon.config import Config, ConfigError, load_config
from titerwatch.daemon.control.inbox import Submit, account
from titerwatch.daemon.control.models import configured_deployments, note_deployment
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.messages import Deployment, ModelFacts, Plan, SourcePlan
from titerwatch.daemon.notify import notify_systemd
from titerwatch.daemon.pipeline import Pipeline
from titerwatch.daemon.pool import Pool
from titerwatch.daemon.recorder import Recorder
from titerwatch.daemon.state import locked
from titerwatch.drivers.settings import ReadSettings

log = logging.getLogger(__name__)


def stop_on_signals() -> threading.Event:
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    return stopping


def run(path: Path, stopping: threading.Event, on_ready: Callable[[str | None], object] = lambda page: None) -> None:
    """Serve until `stopping` is set. `on_ready` is given the page's address."""
    config = load_config(path)
    if mistakes := state_mistakes(config) + output_mistakes(config.outputs) + door_mistakes(config):
        raise ConfigError(path, mistakes)
    sys.setswitchinterval(0.001)  # a busy page or output may hold up a new reading for this long at a time
    with ExitStack() as stack:
        stack.enter_context(locked(config.state))
        journal = stack.enter_context(Journal.open(config.state))
        try:
            models, changed = configured_deployments(config, journal)
            pool = stack.enter_context(closing(Pool(_pool_size(config), _plan(config, models), config.lease_seconds)))
            doors = _doors(config)  # imported while the workers start
            while not pool.all_ready:
                if stopping.is_set():
                    return
                pool.socket.poll(100)
                list(pool.receive())
                list(pool.supervise())
        except TiterwatchError:
            check_config(path)  # names the key, where the config is to blame
            raise
        monitors = config.monitors.items()
        if mistakes := [one for name, it in monitors for one in monitor_mistakes(name, it, pool.models[name])]:
            raise ConfigError(path, mistakes)

        _note_start(path, config, journal, {name: models[name] for name in changed})
        pipeline = Pipeline(config, journal, pool, Recorder(config, journal, pool.models))
        addresses = [stack.enter_context(serving(config, pipeline.submit, pool.models)) for serving in doors]
        pipeline.page = page = addresses[0] if config.web else None

        def announce() -> None:
            log.info("ready, watching %s%s", ", ".join(config.sources), f"; the page is at {page}" if page else "")
            notify_systemd("READY=1")
            on_ready(page)

        pipeline.run(stopping, announce)
        notify_systemd("STOPPING=1")
    log.info("stopped")


def _pool_size(config: Config) -> int:
    """A source uses one worker at a time. Two at least keep a stuck file from holding up another source."""
    return config.workers or min(len(config.sources), max(2, min(os.cpu_count() or 1, 8)))


def _plan(config: Config, models: dict[str, Deployment]) -> Plan:
    sources = {
        name: SourcePlan(
            source.model_dump(mode="json", include=set(ReadSettings.model_fields)),
            [monitor for monitor, settings in config.monitors.items() if name in settings.sources],
        )
        for name, source in config.sources.items()
    }
    return Plan(sources, os.fsencode(config.state), models)


def _note_start(path: Path, config: Config, journal: Journal, new_models: Mapping[str, Deployment]) -> None:
    """The config and its models are on record under the name of their files' owner."""
    settings = config.model_dump(mode="json", serialize_as_any=True, fallback=str)
    with journal.transaction():
        if [one.detail for one in journal.changes("config")[-1:]] != [settings]:
            journal.add_change(account(path.resolve()), "config", "", settings)
        for name, deployment in new_models.items():
            file = config.monitors[name].model
            note_deployment(
                journal, name, deployment, account(file.resolve()), step="config", reason="", file=file.name
            )


def _doors(config: Config) -> list[Callable[[Config, Submit, Mapping[str, ModelFacts]], AbstractContextManager[str]]]:
    """Each serves from a thread, and gives its address."""
    names = ["web.server"] * bool(config.web) + ["opcua"] * bool(config.opcua)
    return [import_module(f"titerwatch.daemon.{name}").serving for name in names]
