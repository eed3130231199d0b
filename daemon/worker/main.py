"""A worker process: reads files and runs models. It keeps nothing that matters, so killing it costs only a retry."""

import os
import sys
import threading
from collections.abc import Collection, Mapping
from functools import lru_cache
from pathlib import Path

import msgspec
import zmq

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.model_file import load_model
from titerwatch.core.predictor import Predictor
from titerwatch.daemon.state import model_path
from titerwatch.daemon.system.heap import Heap
from titerwatch.daemon.system.logs import log_to
from titerwatch.daemon.system.signals import set_on_signals
from titerwatch.daemon.worker.answering import facts_of
from titerwatch.daemon.worker.collector import Collector
from titerwatch.daemon.worker.messages import NO_MODEL, Deployment, Done, Failed, Job, Join, Joined, Plan, Ready, Setup
from titerwatch.daemon.worker.processing import Models, process, process_join
from titerwatch.daemon.worker.reading import Reader
from titerwatch.drivers.formats import parse
from titerwatch.drivers.formats.document import Document
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.transport.parent import follow_parent

_JOBS = msgspec.msgpack.Decoder(Job | Join)


class _Worker:
    """What a worker keeps from one job to the next, only to be quick: its models, and the last file that it parsed."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._state = Path(os.fsdecode(plan.state))
        self._settings = {name: ReadSettings.model_validate(source.settings) for name, source in plan.sources.items()}
        self._reader = Reader()
        self._collectors = {monitor: Collector(units) for monitor, units in plan.analytes.items()}
        # There is room for each monitor's live and shadow model, and for two that are being replaced.
        self._load = lru_cache(maxsize=2 * len(plan.models) + 2)(self._load_afresh)

    def get_ready(self) -> Ready:
        """Load all that the first job would otherwise wait for, and return the message that says so."""
        models = self._models(self._plan.models, self._plan.models.keys())
        for collector in self._collectors.values():
            collector.self_test()
        parse(Document("warm-up", b"1,1\n2,2\n3,3\n", ReadSettings()))  # loads the kernels that read text
        return Ready({monitor: facts_of(predictor) for monitor, predictor in models.live.items()})

    def carry_out(self, job: Job | Join) -> Done | Joined:
        """Do one job with the models that it names, and return the reply."""
        if isinstance(job, Join):
            return process_join(job, self._models(job.models, [job.monitor]))
        models = self._models(job.models, self._plan.sources[job.source].monitors)
        return Done(process(job.arrivals, self._settings[job.source], models, self._state, self._reader))

    def _models(self, deployments: Mapping[str, Deployment], monitors: Collection[str]) -> Models:
        """Return the live and shadow models of these monitors."""
        return Models(
            live={monitor: self._live(monitor, deployments[monitor].live) for monitor in monitors},
            shadow={monitor: self._load(sha256) for monitor in monitors if (sha256 := deployments[monitor].shadow)},
            vessels=self._plan.vessels,
        )

    def _live(self, monitor: str, sha256: str) -> Predictor:
        """Return a monitor's live model, or its collector if it has none."""
        return self._collectors[monitor] if sha256 == NO_MODEL else self._load(sha256)

    def _load_afresh(self, sha256: str) -> Predictor:
        """Return the model that the state folder keeps under this hash."""
        return load_model(model_path(self._state, sha256))


def main() -> None:
    """Connect to the daemon that has started this process, and do its jobs until it goes."""
    set_on_signals("SIGINT", "SIGBREAK", "SIGHUP")  # these reach the whole group; the daemon decides who stops
    log_to(sys.stderr, "titerwatch")
    setup = msgspec.json.decode(follow_parent(), type=Setup)
    socket = zmq.Context().socket(zmq.DEALER)
    socket.identity = setup.identity
    socket.connect(setup.address)

    try:
        worker = _Worker(setup.plan)
        ready = worker.get_ready()
    except TiterwatchError as error:
        socket.send(msgspec.msgpack.encode(Failed(str(error))))
        threading.Event().wait()  # until the daemon ends it: an exit could be noticed before the cause is read
    socket.send(msgspec.msgpack.encode(ready))
    heap = Heap()
    while True:
        job = _JOBS.decode(socket.recv())
        socket.send(msgspec.msgpack.encode(worker.carry_out(job)), copy=False)
        heap.after_job(len(job.bundles if isinstance(job, Join) else job.arrivals))


if __name__ == "__main__":
    main()
