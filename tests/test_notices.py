"""Notifications, against a mock of a chat server; and the feed of results, with a real subscriber."""

import json
import time

import pytest
import zmq

from support.command import output
from support.hook import Hook
from titerwatch.daemon.qualify.influxd import free_port
from titerwatch.daemon.qualify.waiting import wait_for

LIMITS = {"limits": {"glucose": {"high": 11}}}


@pytest.fixture
def hook():
    with Hook() as hook:
        yield hook


@pytest.mark.parametrize(("kind", "scheme", "key"), [("webhook", "http", "text"), ("notify", "json", "message")])
def test_a_message_is_retried_across_a_restart_and_its_address_stays_secret(line, hook, kind, scheme, key):
    hook.status, address = 500, f"{scheme}://{hook.address}/s3cr3t"
    line.configure(monitor=LIMITS, outputs={kind: {"secret_env": "HOOK"}}).start(HOOK=address).play(15)
    wait_for(lambda: line.status()["outputs"][kind]["problem"], "the failure")
    shown = json.dumps(line.status())
    line.kill()
    hook.status = 200
    line.start(HOOK=address)
    [body] = wait_for(lambda: hook.bodies, "the message")
    assert all(words in body[key] for words in ("above the upper limit of 11", "Suspect the process"))
    line.stop()
    stored = b"".join(path.read_bytes() for path in line.state.rglob("*") if path.is_file())
    assert b"s3cr3t" not in shown.encode() + line.log.read_bytes() + stored


def test_a_backlog_is_one_historical_summary_and_a_shelved_alarm_is_quiet(line, hook):
    line.configure(monitor=LIMITS, outputs={"webhook": {"secret_env": "HOOK"}}).start(HOOK=f"http://{hook.address}")
    line.play(*[15, 5, 5, 5] * 3, 15, at=time.time() - 7200)
    [summary] = wait_for(lambda: hook.bodies, "the summary")
    assert (summary["historical"], "4 alarms were raised" in summary["text"]) == (True, True)
    number = line.status()["alarms"][0]["id"]
    output("shelve", line.config, number, "--comment", "known")
    line.play(5, 5, 5, 15)
    output("shelve", line.config, line.status()["alarms"][0]["id"], "--comment", "tell me", "--hours", 0)
    wait_for(lambda: hook.bodies[1:], "the end of the shelf")
    assert [event["state"] for body in hook.bodies[1:] for event in body["events"]] == ["unshelved"]


def test_the_feed_publishes_results_and_alarms(line):
    address = f"tcp://127.0.0.1:{free_port()}"
    line.configure(monitor=LIMITS, outputs={"zeromq": {"address": address}}).start()
    with zmq.Context() as context, context.socket(zmq.SUB) as socket:
        socket.connect(address)
        socket.subscribe("")
        wait_for(lambda: line.play(5) and socket.poll(200), "the subscription")
        [result], messages = line.play(15), {}
        while socket.poll(1000):
            topic, body = socket.recv_multipart()
            messages[topic] = json.loads(body)
    assert (messages[b"result/line/"]["value"], messages[b"alarm/"]["kind"]) == (result.value, "specification")
