"""The worked example of `docs/connect/closed-loop.md`: a simulated feed loop on a real daemon, with four faults.

The controller reads the tags that `plant` writes. A second interlock watches our own server through a real client.
With `-s`, this prints the figures.
"""

import math
import threading
import time

import numpy as np
import pytest
from asyncua import ua
from asyncua.sync import Client, ThreadLoop

from support.spectra import measure, two_column
from titerwatch.simulation.qualify.influxd import free_port
from titerwatch.simulation.qualify.injection import DISK_FULL, FaultInjector
from titerwatch.simulation.qualify.waiting import wait_for

READING_SECONDS, SCAN_SECONDS, WATCHDOG_SECONDS = 1.5, 0.05, 3.0
SET_POINT, GAIN, RESET = 10.0, 0.6, 0.2  # g/L; and the share of an error that is fed back at once, and for good
UPTAKE = 0.5  # g/L a reading, which the controller does not know
NODES = {
    "Value": "line/glucose/ValueFloat",
    "QualityCode": "line/glucose/QualityCode",
    "Counter": "line/glucose/Counter",
    "Watchdog": "line/Watchdog",
}


class Interlock:
    """Says whether the value may be used. `read` returns the tags by name, or None if there is no connection."""

    def __init__(self, read):
        self._read, self._watchdog, self._changed = read, None, -math.inf
        self.tags, self.is_usable, self.trips = None, False, []

    def scan(self):
        self.tags = self._read()
        if self.tags:
            if self._watchdog not in (None, self.tags["Watchdog"]):
                self._changed = time.monotonic()
            self._watchdog = self.tags["Watchdog"]
        was_usable, is_alive = self.is_usable, time.monotonic() - self._changed < WATCHDOG_SECONDS
        self.is_usable = bool(self.tags) and self.tags["QualityCode"] == 192 and is_alive
        if was_usable and not self.is_usable:
            self.trips.append(time.monotonic())


class OwnServer:
    """Reads the nodes of the daemon's own server in one request, and connects again after a failure."""

    def __init__(self, port, thread):
        self._url, self._thread, self._client = f"opc.tcp://127.0.0.1:{port}", thread, None

    def read(self):
        try:
            if self._client is None:
                self._client = Client(self._url, tloop=self._thread)
                self._client.connect()
            values = self._client.read_attributes(
                [self._client.get_node(ua.NodeId(path, 2)) for path in NODES.values()]
            )
        except OSError, ua.UaError:
            self.close()
            return None
        return {name: data.to_python() for name, data in zip(NODES, values, strict=True)}

    def close(self):
        client, self._client = self._client, None
        if client:
            client.disconnect()


class Reactor(threading.Thread):
    """The culture, the instrument and the controller, which go on whatever happens to the daemon."""

    def __init__(self, line, interlocks):
        super().__init__()
        self._line, self._interlocks = line, interlocks
        self._feed = self._steady_feed = self._counter = 0
        self.glucose = [11.0]  # the true value at each reading
        self.errors = []  # of each value that the controller has acted on
        self.fault, self.last_reading, self.is_stopping = None, time.monotonic(), False

    def run(self):
        while not self.is_stopping:
            if time.monotonic() > self.last_reading + READING_SECONDS:
                self._measure()
            for interlock in self._interlocks:
                interlock.scan()
            self._control(self._interlocks[0])
            time.sleep(SCAN_SECONDS)

    def _measure(self):
        level = self.glucose[-1] + self._feed - UPTAKE
        values = measure(level, self._line.rng, lactate=2) / (10 if self.fault == "probe blocked" else 1)
        if self.fault != "instrument silent":
            self._line.drop(f"r{len(self.glucose):03}.txt", two_column(values))
        self.last_reading = time.monotonic()
        self.glucose.append(level)

    def _control(self, interlock):
        if not interlock.is_usable:
            self._feed = self._steady_feed
        elif interlock.tags["Counter"] != self._counter and (value := interlock.tags["Value"]) is not None:
            self._counter = interlock.tags["Counter"]
            self.errors.append(value - self.glucose[-1])
            self._steady_feed += RESET * (SET_POINT - value)
            self._feed = max(0.0, self._steady_feed + GAIN * (SET_POINT - value))

    def wait(self, readings):
        until = len(self.glucose) + readings
        wait_for(lambda: len(self.glucose) >= until, "more readings")


@pytest.mark.long
def test_a_feed_loop_holds_its_set_point_and_learns_of_each_fault_within_three_readings(line, control_system):
    dcs = control_system(**{name: ("Float" if name == "Value" else "UInt32", 0) for name in NODES})
    injector, port = FaultInjector(line.folder / "injector"), free_port()
    plant = {"url": dcs.url, "write": {path: f"ns=2;s={name}" for name, path in NODES.items()}}
    line.configure(plant=plant, opcua={"port": port}).start(**injector.environment)
    with ThreadLoop() as thread:
        own_server = OwnServer(port, thread)
        interlocks = [Interlock(lambda: {name: dcs.value(name) for name in NODES}), Interlock(own_server.read)]
        reactor = Reactor(line, interlocks)
        reactor.start()
        try:
            reactor.wait(14)
            settled = len(reactor.glucose)
            faults = "probe blocked", "instrument silent", "disk full", "daemon killed"
            delays = {fault: suffer(fault, reactor, interlocks, line, injector) for fault in faults}
        finally:
            reactor.is_stopping = True
            reactor.join()
            own_server.close()
    furthest = np.abs(np.array(reactor.glucose[settled:]) - SET_POINT).max()
    for fault, (by_tags, by_server) in delays.items():
        print(f"{fault}: known after {by_tags:.1f} readings by the tags, and {by_server:.1f} on our server")
    print(f"at most {furthest:.2f} g/L from the set point in {len(reactor.glucose) - settled} readings")
    assert max(map(max, delays.values())) < 3
    assert furthest < 1
    assert max(map(abs, reactor.errors)) < 1


def suffer(fault, reactor, interlocks, line, injector):
    """Bring a fault about just after a reading, and mend it. Return the readings' time until each interlock tripped."""
    assert all(interlock.is_usable for interlock in interlocks)
    began, reactor.fault = reactor.last_reading, fault
    trips = [len(interlock.trips) for interlock in interlocks]
    injector.values[DISK_FULL] = fault == "disk full"
    if fault == "daemon killed":
        line.kill()
    reactor.wait(4)
    assert not any(interlock.is_usable for interlock in interlocks)
    delays = [(lock.trips[count] - began) / READING_SECONDS for lock, count in zip(interlocks, trips, strict=True)]
    reactor.fault, injector.values[DISK_FULL] = None, 0
    if fault == "daemon killed":
        line.start(**injector.environment)
    wait_for(lambda: all(interlock.is_usable for interlock in interlocks), "the value to be usable again")
    reactor.wait(4)
    return delays
