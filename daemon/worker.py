"""A worker process: reads files and runs models. It keeps no state, so killing it costs only a retry."""

import hashlib
import logging
import os
import signal
import sys
import threading
from collections.abc import Mapping
from pathlib import Path

import msgspec
import zmq

from titerwatch.core.arrays import Floats
from titerwatch.core.errors import NotReadyError, TiterwatchError, UnreadableError
from titerwatch.core.model_file import Model, load_model
from titerwatch.daemon.messages import Done, Failed, Job, Measurement, Outcome, Ready, Setup
from titerwatch.drivers import formats
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.sources.source import Arrival, stamp_of

log = logging.getLogger(__name__)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group; the daemon decides who stops
    setup = msgspec.json.decode(sys.stdin.buffer.readline(), type=Setup)
    threading.Thread(target=_exit_with_daemon, daemon=True).start()
    socket = zmq.Context().socket(zmq.DEALER)
    socket.identity = setup.identity
    socket.connect(setup.address)
    try:
        loaded = {path: load_model(os.fsdecode(path)) for path in set(setup.plan.models.values())}
    except TiterwatchError as error:
        socket.send(msgspec.msgpack.encode(Failed(str(error))))
        threading.Event().wait()
    models = {monitor: loaded[path] for monitor, path in setup.plan.models.items()}
    sources = {
        name: (ReadSettings.model_validate(plan.settings), {monitor: models[monitor] for monitor in plan.monitors})
        for name, plan in setup.plan.sources.items()
    }
    socket.send(msgspec.msgpack.encode(Ready({monitor: model.units for monitor, model in models.items()})))
    while True:
        job = msgspec.msgpack.decode(socket.recv(), type=Job)
        outcomes = [process(arrival, *sources[job.source]) for arrival in job.arrivals]
        socket.send(msgspec.msgpack.encode(Done(outcomes)), copy=False)


def _exit_with_daemon() -> None:
    """Standard input closes when the daemon goes, however it goes."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def process(arrival: Arrival, settings: ReadSettings, models: Mapping[str, Model]) -> Outcome:
    try:
        return _process(arrival, settings, models)
    except UnreadableError as error:
        if not arrival.settled:
            return Outcome("later")
        return Outcome("not ready" if isinstance(error, NotReadyError) else "unreadable", str(error))
    except Exception as error:  # one odd file must not stop the line
        log.exception("%s could not be processed", arrival.name)
        return Outcome("crashes", f"titerwatch failed on it: {type(error).__name__}: {error}")


def _process(arrival: Arrival, settings: ReadSettings, models: Mapping[str, Model]) -> Outcome:
    path = Path(os.fsdecode(arrival.path))
    document = formats.load(path, settings)
    try:
        if stamp_of(path.stat()) != arrival.stamp:
            return Outcome("later")
    except FileNotFoundError:  # read whole and then removed, as some instruments do
        if len(document.content) != arrival.size:
            raise NotReadyError("was removed while it was being read") from None
    kind = formats.recognise(document)
    if not arrival.settled and not kind.proves_finished(document):
        return Outcome("later")
    spectra = kind.read(document)
    results = {monitor: model.predict(spectra) for monitor, model in models.items()}
    outcome = Outcome("read")

    def keep(array: Floats) -> bytes:
        content = array.astype("<f8", copy=False).tobytes()
        outcome.arrays.setdefault(key := hashlib.sha256(content).digest(), content)
        return key

    for number, one in enumerate(spectra):
        answers = {monitor: of_model[number] for monitor, of_model in results.items()}
        raw = keep(one.axis), keep(one.values), one.axis_unit, one.value_unit, one.ceiling
        outcome.measurements.append(
            Measurement(one.sample, one.position, *raw, one.acquired, one.note, dict(one.metadata), answers)
        )
    return outcome


if __name__ == "__main__":
    main()
