"""The OPC UA server of a real daemon, read and written with asyncua's own client."""

import time
from types import SimpleNamespace

import pytest
from asyncua import ua
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256
from asyncua.sync import Client

from support.certificates import make_certificate
from support.in_process import output, records
from titerwatch.simulation.qualify.influxd import free_port
from titerwatch.simulation.qualify.injection import DISK_FULL, FaultInjector
from titerwatch.simulation.qualify.waiting import wait_for


def client(port, user=None, password=None):
    session = Client(f"opc.tcp://127.0.0.1:{port}")
    if user:
        session.set_user(user)
        session.set_password(password)
    return session


def node(session, path):
    return session.get_node(ua.NodeId(path, session.get_namespace_index("urn:titerwatch")))


def test_a_control_system_reads_values_with_their_status_and_sets_the_batch(line):
    line.configure(opcua={"port": (port := free_port())}).start()
    output("user", line.config, "dcs", input="a long password\n")
    with client(port) as anybody:
        value, beat = node(anybody, "line/glucose/Value"), node(anybody, "Heartbeat")

        def reading(status):
            wait_for(lambda: value.read_data_value(False).StatusCode.name == status, status)
            return value.read_data_value(False)

        reading("BadWaitingForInitialData")
        [result], good = line.play(5, at=time.time() - 100), reading("Good")
        assert (good.Value.Value, good.SourceTimestamp.timestamp()) == (result.value, result.acquired / 1e6)
        assert node(anybody, "line/glucose/ValueFloat").read_data_value().Value.VariantType.name == "Float"
        unit, ends = (value.get_child_from_string(f"0:{name}").read_value() for name in ("EngineeringUnits", "EURange"))
        assert (unit.DisplayName.Text, unit.UnitId, (ends.Low, ends.High)) == ("g/L", 18252, result.calibrated)
        line.play(25)
        reading("Uncertain")
        line.play(5, change=lambda values: values / 10)
        reading("BadSensorFailure")
        statuses = [data.StatusCode.name for data in value.read_raw_history()]
        assert statuses == ["BadSensorFailure", "Uncertain", "Good"]
        first = beat.read_value()
        wait_for(lambda: beat.read_value() > first, "the heartbeat")
        with pytest.raises(ua.UaStatusCodeError):
            node(anybody, "line/Batch").write_value("B1")
    with client(port, "dcs", "a long password") as known:
        node(known, "line/Phase").write_value("start-up")
        for _ in range(3):
            node(known, "line/Batch").write_value("B7    ")
        with pytest.raises(ua.UaStatusCodeError):
            node(known, "line/glucose/Value").write_value(1.0)
        targets = [node(known, f"line/{name}") for name in ("Phase", "Watchdog", "Batch", "Nothing")]
        outcomes = known.try_write_values(targets, ["start-up", 1, 7, ""])
        assert [outcome.name for outcome in outcomes] == [
            "Good",
            "BadNotWritable",
            "BadTypeMismatch",
            "BadNodeIdUnknown",
        ]
        assert node(known, "line/Batch").read_value() == "B7"
    [result] = line.play(5)
    changes = [change["user"] for change in records("audit", line.config) if change["kind"] == "batch"]
    assert (result.batch, result.phase, changes) == ("B7", "start-up", ["dcs (OPC UA)"] * 2)
    with pytest.raises(ua.UaStatusCodeError), client(port, "dcs", "a wrong password"):
        pass


def test_a_value_that_is_old_or_cannot_be_followed_is_not_good(line):
    injector = FaultInjector(line.folder / "injector")
    line.configure(opcua={"port": (port := free_port())}).start(**injector.environment)
    with client(port) as anybody:
        value = node(anybody, "line/glucose/Value")

        def becomes(status):
            wait_for(lambda: value.read_data_value(False).StatusCode.name == status, status)

        line.play(5, at=time.time() - 86400)
        becomes("UncertainLastUsableValue")
        line.play(5, at=time.time() - 600)  # so that the pace is slow
        becomes("Good")
        [steady] = line.play(5)
        wait_for(lambda: value.read_value() == steady.value, "a present value")
        statuses = []
        handler = SimpleNamespace(
            datachange_notification=lambda node, value, data: statuses.append(data.monitored_item.Value.StatusCode.name)
        )
        anybody.create_subscription(20, handler).deadband_monitor(value, 15.0, ua.DeadbandType.Percent)
        wait_for(lambda: statuses, "the first notification")
        [within_deadband] = line.play(6)
        wait_for(lambda: value.read_value() == within_deadband.value, "the next value")
        injector.values[DISK_FULL] = 1
        wait_for(lambda: len(statuses) > 1, "the change of status")
        assert statuses == ["Good", "UncertainLastUsableValue"]


def test_only_a_client_on_the_trust_list_gets_in_whatever_the_files_are_called(line):
    certificate, key = make_certificate(line.folder, "server", "urn:titerwatch:server", "PEM")
    clients_certificate, clients_key = make_certificate(line.folder, "dcs", "urn:dcs", "DER")
    (trusted := line.folder / "trusted").mkdir()
    (trusted / "notes.txt").write_text("ask the automation group")
    files = {"certificate": certificate.name, "private_key": key.name, "trusted": "trusted"}
    line.configure(opcua={"port": (port := free_port()), **files}).start()
    output("user", line.config, "dcs", input="a long password\n")

    def heartbeat():
        session = client(port, "dcs", "a long password")
        session.set_security(SecurityPolicyBasic256Sha256, clients_certificate, clients_key)
        with session:
            return node(session, "Heartbeat").read_data_value().StatusCode.name

    with pytest.raises(ua.uaerrors.BadCertificateUntrusted):
        heartbeat()
    assert "'CN=dcs', with the thumbprint" in line.log.read_text()
    (trusted / "dcs.pem").write_bytes(clients_certificate.read_bytes())
    assert heartbeat() == "Good"
