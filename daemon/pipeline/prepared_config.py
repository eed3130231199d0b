"""Get a config ready to serve: start its workers, and hold its monitors against the models that those have loaded."""

import os
import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from titerwatch.daemon.check import monitor_mistakes
from titerwatch.daemon.commands.inbox import Submit
from titerwatch.daemon.commands.models import configured_deployments
from titerwatch.daemon.config.file import Config, ConfigError
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.plant.catalogue import path_mistakes
from titerwatch.daemon.worker.messages import Deployment, ModelFacts, Plan, SourcePlan
from titerwatch.daemon.worker.pool import Pool
from titerwatch.drivers.settings import ReadSettings

FEWEST_WORKERS, MOST_WORKERS = 2, 8  # unless the config says how many, or has fewer sources
POLL_MILLISECONDS = 100

# Runs the page or the OPC UA server in a thread for as long as it is entered, and gives its address.
type Server = Callable[[Config, Submit, Mapping[str, ModelFacts]], AbstractContextManager[str]]


class PreparedConfig(NamedTuple):
    """A config with its workers started. Whoever takes it must close its pool."""

    config: Config
    pool: Pool
    servers: dict[str, Server]  # not started yet; by their keys in the config
    new_models: dict[str, Deployment]  # by monitor: those that are not on record yet


def prepare(
    path: Path, config: Config, stopping: threading.Event, models: dict[str, Deployment] | None = None
) -> PreparedConfig | None:
    """Start a config's workers, and return once all have loaded their models; or None, if `stopping` is set first.

    The workers load the models that the config names, unless `models` gives others by monitor.
    """
    if models:
        changed = list(models)
    else:
        with JournalReader.open(config.state) as journal:
            models, changed = configured_deployments(config, journal)
    with ExitStack() as unless_ready:
        pool = Pool(_pool_size(config), _plan(config, models), config.lease_seconds)
        unless_ready.callback(pool.close)
        servers = _import_servers(config)  # while the workers start
        while not pool.all_ready:
            if stopping.is_set():
                return None
            pool.socket.poll(POLL_MILLISECONDS)
            list(pool.receive())  # no job is out, so these two yield nothing, but they act only when iterated
            list(pool.supervise())
        mistakes = list(path_mistakes(config, pool.models))
        for name, monitor in config.monitors.items():
            mistakes += monitor_mistakes(name, monitor, pool.models[name])
        if mistakes:
            raise ConfigError(path, mistakes)
        unless_ready.pop_all()
    return PreparedConfig(config, pool, servers, {name: models[name] for name in changed})


def _import_servers(config: Config) -> dict[str, Server]:
    """Return the servers that the config asks for. Their libraries are slow to load, and OPC UA's is an extra."""
    servers = {}
    if config.web:
        servers["web"] = import_module("titerwatch.daemon.web.server").serving
    if config.opcua:
        servers["opcua"] = import_module("titerwatch.daemon.plant.server.serving").serving
    return servers


def _pool_size(config: Config) -> int:
    """Return how many workers to start. A source uses one at a time, so more than one for each would be idle."""
    if config.workers:
        return config.workers
    cores = os.cpu_count() or 1
    by_cores = max(FEWEST_WORKERS, min(cores, MOST_WORKERS))  # with only one, a stuck file would hold up other sources
    return min(len(config.sources), by_cores)


def _plan(config: Config, models: dict[str, Deployment]) -> Plan:
    """Return what each worker is told at its start: how to read each source, and which models answer for it."""
    sources = {
        name: SourcePlan(
            settings=source.model_dump(mode="json", include=set(ReadSettings.model_fields)),
            monitors=[monitor for monitor, settings in config.monitors.items() if name in settings.sources],
        )
        for name, source in config.sources.items()
    }
    analytes = {name: monitor.analytes for name, monitor in config.monitors.items() if monitor.collects}
    vessels = {name: vessel for name, monitor in config.monitors.items() if (vessel := monitor.own_vessel)}
    return Plan(sources, os.fsencode(config.state), models, analytes, vessels)
