"""A worker process: reads files and runs models. It keeps no state, so killing it costs only a retry."""

import os
import signal
import sys
import threading

import msgspec
import zmq

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.model_file import load_model
from titerwatch.daemon.messages import Done, Failed, Job, Join, Joined, Ready, Setup
from titerwatch.daemon.processing import facts_of, join, process
from titerwatch.drivers.formats import parse
from titerwatch.drivers.formats.document import Document
from titerwatch.drivers.settings import ReadSettings

_JOBS = msgspec.msgpack.Decoder(Job | Join)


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
    parse(Document("warm-up", b"1,1\n2,2\n3,3\n", ReadSettings()))  # loads the text kernels ahead of the first file
    socket.send(msgspec.msgpack.encode(Ready({monitor: facts_of(model) for monitor, model in models.items()})))
    while True:
        reply: Done | Joined
        if isinstance(job := _JOBS.decode(socket.recv()), Join):
            reply = Joined(join(job.bundles, models[job.monitor], {name: one[0] for name, one in sources.items()}))
        else:
            reply = Done([process(arrival, *sources[job.source]) for arrival in job.arrivals])
        socket.send(msgspec.msgpack.encode(reply), copy=False)


def _exit_with_daemon() -> None:
    """Standard input closes when the daemon goes, however it goes."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    main()
