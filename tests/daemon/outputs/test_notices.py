"""Notifications, against a mock of a chat server; and the feed of results, with a real subscriber."""

import json
import threading
import time
from contextlib import suppress

import pytest
import zmq

from support.hook import Hook
from support.in_process import output
from titerwatch.daemon.config.file import load_config
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.monitoring.events import AlarmEvent
from titerwatch.daemon.outputs import notify, webhook
from titerwatch.daemon.outputs.notices import SETTLING_PAUSE
from titerwatch.daemon.outputs.output import TryLaterError
from titerwatch.daemon.pipeline import forwarder
from titerwatch.daemon.times import now
from titerwatch.simulation.qualify.influxd import free_port
from titerwatch.simulation.qualify.injection import CLOCK_NS, FaultInjector
from titerwatch.simulation.qualify.waiting import wait_for

LIMITS = {"limits": {"glucose": {"high": 11}}}


@pytest.fixture
def hook():
    with Hook() as hook:
        yield hook


@pytest.mark.parametrize(("kind", "scheme", "key"), [("webhook", "http", "text"), ("notify", "json", "message")])
@pytest.mark.long
def test_a_message_is_retried_across_a_restart_and_its_address_stays_secret(line, hook, kind, scheme, key):
    hook.status, address = 500, f"{scheme}://{hook.address}/s3cr3t"
    line.configure(monitor=LIMITS, outputs={kind: {"secret_env": "HOOK"}}).start(HOOK=address).play(15)
    wait_for(lambda: line.status()["outputs"][kind]["problem"], "the failure")
    shown = output("status", line.config, "--json")
    line.kill()
    hook.status = 200
    line.start(HOOK=address)
    [body] = wait_for(lambda: hook.bodies, "the message")
    assert all(words in body[key] for words in ("above the upper limit of 11", "Suspect the process"))
    line.stop()
    stored = b"".join(path.read_bytes() for path in line.state.rglob("*") if path.is_file())
    assert b"s3cr3t" not in shown.encode() + line.log.read_bytes() + stored


def test_a_backlog_is_one_historical_summary_and_a_shelved_alarm_is_quiet(line, hook):
    faults = FaultInjector(line.folder / "faults")
    line.configure(monitor=LIMITS, outputs={"webhook": {"secret_env": "HOOK"}})
    line.start(**faults.environment, HOOK=f"http://{hook.address}")
    line.play(*[15, 5, 5, 5] * 3, 15, at=time.time() - 7200)
    faults.values[CLOCK_NS] = 1000 * SETTLING_PAUSE  # spares the wait for more of the backlog
    [summary] = wait_for(lambda: hook.bodies, "the summary")
    assert (summary["historical"], "4 alarms were raised" in summary["text"]) == (True, True)
    number = line.status()["alarms"][0]["id"]
    output("shelve", line.config, number, "--comment", "known")
    line.play(5, 5, 5, 15)
    output("shelve", line.config, line.status()["alarms"][0]["id"], "--comment", "tell me", "--hours", 0)
    wait_for(lambda: hook.bodies[1:], "the end of the shelf")
    assert [event["state"] for body in hook.bodies[1:] for event in body["events"]] == ["unshelved"]


@pytest.fixture(params=["webhook", "apprise"])
def notifier(request, hook, monkeypatch):
    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 0.5)
    if request.param == "webhook":
        monkeypatch.setenv("HOOK", f"http://{hook.address}")
        return webhook.WebhookSettings(secret_env="HOOK").open(journal=None)
    monkeypatch.setenv("HOOK", f"json://{hook.address}?rto=0.5")
    return notify.AppriseSettings(secret_env="HOOK").open(journal=None)


def events(*messages):
    return [
        AlarmEvent(number, "drift", "line", f"a{number}", "raised", now(), message, None, alarm=number)
        for number, message in enumerate(messages, start=1)
    ]


def with_retries(notifier, records):
    for _ in range(5):
        with suppress(TryLaterError):
            return notifier.send(records)
    return None


def test_an_answer_that_trickles_is_given_up_on(notifier, hook):
    hook.trickle = b"HTTP/1.1 200 OK\r\nServer: "
    with pytest.raises(TryLaterError):
        notifier.send(events("first"))
    hook.trickle = None
    assert notifier.send(events("first", "second")) == {}
    assert all(message in str(hook.bodies) for message in ("first", "second"))


def test_a_webhook_has_delivered_once_the_status_says_so(hook, monkeypatch):
    monkeypatch.setenv("HOOK", f"http://{hook.address}")
    hook.trickle = b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n"
    assert webhook.WebhookSettings(secret_env="HOOK").open(journal=None).send(events("first")) == {}


@pytest.mark.parametrize("status", [400, 500])
def test_a_notice_that_is_never_taken_is_set_aside_and_people_are_still_told(notifier, hook, status):
    hook.status = lambda body: status if b"forbidden" in body else 200
    assert list(with_retries(notifier, events("first", "forbidden", "third"))) == [2]
    assert [sum(words in str(body) for body in hook.bodies) for words in ("first", "third", "not accepted")] == [1] * 3


def test_long_notices_are_cut_and_split_until_they_fit(notifier, hook):
    hook.status = lambda body: 413 if len(body) > 4000 else 200
    assert with_retries(notifier, events(*(f"{'x' * 100_000} end {number}" for number in range(6)))) == {}
    assert all(f"end {number}" in str(hook.bodies) for number in range(6))


@pytest.mark.parametrize("status", [401, 429, 500])
def test_an_outage_sets_nothing_aside(notifier, hook, status):
    hook.status = status
    assert with_retries(notifier, events("first")) is None
    hook.status = 200
    assert notifier.send(events("first")) == {}
    assert len(hook.bodies) == 1


def test_a_delivery_that_hangs_counts_as_failing(line, hook, monkeypatch):
    monkeypatch.setenv("HOOK", f"http://{hook.address}")
    monkeypatch.setattr(forwarder, "HANG_SECONDS", 0.1)
    config = load_config(line.configure(outputs={"webhook": {"secret_env": "HOOK"}}).config)
    line.state.mkdir()
    with Journal.open(line.state) as journal:
        sender = forwarder.Forwarder("webhook", config.outputs.webhook, config)
        (thread := threading.Thread(target=sender.run, daemon=True)).start()
        wait_for(lambda: sender.is_caught_up, "the first round")
        hook.trickle = b"HTTP/1.1 503 Busy\r\nServer: "
        with journal.transaction():
            journal.alarms.add(*events("first"))
        sender.wake()
        assert "has not ended" in wait_for(lambda: sender.problem, "the hang")
        assert (sender.is_caught_up, sender.failing_since < time.monotonic() - 0.1) == (False, True)
        hook.trickle = None
        wait_for(lambda: hook.bodies and sender.is_caught_up, "the delivery")
        sender.stop()
        thread.join()
    assert (sender.problem, sender.failing_since) == (None, None)


def test_resend_and_write_off_settle_refused_notices(line, hook):
    def refuse_limits(body):
        return 400 if b"upper limit" in body else 200

    def await_refused_alarm(*states):
        wait_for(lambda: tuple(state for kind, state in line.alarms() if kind == "refused") == states, "the alarm")

    hook.status = refuse_limits
    line.configure(monitor=LIMITS, outputs={"webhook": {"secret_env": "HOOK"}}).start(HOOK=f"http://{hook.address}")
    line.play(15)
    await_refused_alarm("raised")
    wait_for(lambda: any("refused on webhook" in body["title"] for body in hook.bodies), "the next notice")
    hook.status = 200
    assert "1 refused notice(s)" in output("resend", line.config)
    await_refused_alarm("raised", "cleared")
    assert [body["title"][:10] for body in hook.bodies if "upper limit" in body["text"]] == ["Sent again"]
    hook.status = refuse_limits
    line.play(5, 5, 5, 15)
    await_refused_alarm("raised", "cleared", "raised")
    assert "written off" in output("write-off", line.config, "--reason", "seen on the page")
    wait_for(lambda: line.alarms().count(("refused", "cleared")) == 2, "the alarm to clear")


def test_the_feed_publishes_results_and_alarms(line):
    address = f"tcp://127.0.0.1:{free_port()}"
    line.configure(monitor=LIMITS, outputs={"zeromq": {"address": address}}).start()
    with zmq.Context() as context, context.socket(zmq.SUB) as socket:
        socket.connect(address)
        socket.subscribe("")
        socket.rcvtimeo = 60_000
        wait_for(lambda: line.play(5) and socket.poll(200), "the subscription")
        [result], messages = line.play(15), {}
        while b"alarm/" not in messages or messages.get(b"result/line/", {}).get("id") != result.id:
            topic, body = socket.recv_multipart()
            messages[topic] = json.loads(body)
    assert (messages[b"result/line/"]["value"], messages[b"alarm/"]["kind"]) == (result.value, "specification")
