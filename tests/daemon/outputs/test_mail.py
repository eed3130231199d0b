"""Notices through apprise, to a real mail server on loopback."""

import email
import email.policy

import pytest
from aiosmtpd.controller import Controller

from support.in_process import output
from titerwatch.simulation.qualify.influxd import free_port
from titerwatch.simulation.qualify.injection import CLOCK_NS, FaultInjector
from titerwatch.simulation.qualify.waiting import wait_for


class Inbox(list):
    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@pytest.fixture
def mail_server():
    server = Controller(Inbox(), hostname="127.0.0.1", port=free_port(), server_hostname="localhost")
    server.start()
    yield server
    server.stop()


def test_a_shelved_alarm_stays_out_of_the_inbox_and_arrives_when_the_shelf_ends(line, mail_server):
    inbox, clock = mail_server.handler, FaultInjector(line.folder / "faults")
    address = f"mailto://127.0.0.1:{mail_server.port}?smtp=127.0.0.1&from=line@example.test&to=shift@example.test"
    rules = {"limits": {"glucose": {"high": 10}}, "silence_seconds": 10**5}
    line.configure(monitor=rules, outputs={"notify": {"secret_env": "MAIL"}}).start(**clock.environment, MAIL=address)
    line.play(15)
    [first] = wait_for(lambda: inbox, "the first mail")
    assert (first["To"], first["Subject"].startswith("ALARM: specification on line")) == ("shift@example.test", True)

    output("shelve", line.config, line.status()["alarms"][0]["id"], "--hours", 1, "--comment", "known")
    line.play(5, 5, 5, 16)
    assert [state for _, state in line.alarms()] == ["raised", "shelved", "cleared", "raised"]
    wait_for(lambda: line.status()["outputs"]["notify"]["unsent"] == 0, "the output to pass over these events")
    assert len(inbox) == 1

    number = line.status()["alarms"][0]["id"]
    clock.values[CLOCK_NS] = 3601 * 10**9
    [second] = wait_for(lambda: inbox[1:], "the end of the shelf")
    assert second["Subject"].startswith("ALARM: specification on line")
    assert f"Alarm {number}, line" in second.get_body(["plain"]).get_content()
