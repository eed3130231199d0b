"""With a certificate, as other hosts need, reading takes a login too. Tested on loopback."""

import http.client
import json
import ssl
import subprocess
import urllib.error
import urllib.request
from contextlib import closing

import pytest
import urllib3
from asyncua import ua
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256
from asyncua.sync import Client

from support import in_process
from support.in_process import output
from titerwatch.simulation.qualify.influxd import free_port


@pytest.mark.parametrize("server", ["web", "opcua"])
def test_another_host_needs_a_certificate(line, server):
    assert "give certificate and private_key" in in_process.refusal(
        "check", line.configure(**{server: {"host": "0.0.0.0"}}).config
    )


def test_with_a_certificate_nothing_is_read_without_a_login(line):
    certificate, key, port = line.folder / "site.pem", line.folder / "key.pem", free_port()
    names = "subjectAltName=IP:127.0.0.1,URI:urn:titerwatch:server"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=line", "-addext", names]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    files = {"certificate": "site.pem", "private_key": "key.pem"}
    output(
        "user",
        line.configure(web={"port": 0, **files}, opcua={"port": port, **files}).config,
        "dcs",
        input="long enough\n",
    )
    address, context = line.start().status()["page"], ssl.create_default_context(cafile=certificate)
    for path in ("live", "trend", "point", "report", "export"):
        with pytest.raises(urllib.error.HTTPError, match="401") as caught:
            urllib.request.urlopen(f"{address}/api/{path}", context=context)
        caught.value.close()

    def get(path, login=None):
        with urllib3.PoolManager(ca_certs=str(certificate)) as pool:
            return pool.request("GET", address + path, headers=urllib3.make_headers(basic_auth=login))

    assert [get("/metrics", login).status for login in (None, "dcs:wrong", "dcs:long enough")] == [401, 401, 200]
    assert get("/health").json() == {"healthy": True}

    def heartbeat(password):
        client = Client(f"opc.tcp://127.0.0.1:{port}")
        client.application_uri = "urn:titerwatch:server"
        client.set_security(SecurityPolicyBasic256Sha256, str(certificate), str(key))
        if password:
            client.set_user("dcs")
            client.set_password(password)
        with client:
            return client.get_node(ua.NodeId("Heartbeat", 2)).read_data_value().StatusCode.name

    assert heartbeat("long enough") == "Good"
    with pytest.raises(ua.UaError):
        heartbeat(None)


def test_only_the_pages_own_host_is_answered_and_a_flood_of_logins_shuts_nobody_out(line):
    output("user", line.configure(web={"port": 0}).config, "ann", input="long enough\n")
    address = line.start().status()["page"].removeprefix("http://")

    def ask(path, body=None, host=address):
        connection = http.client.HTTPConnection(address, timeout=60)
        headers = {"Host": host, "Content-Type": "application/json"}
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        return connection

    def status(connection):
        with closing(connection), connection.getresponse() as response:
            return response.status

    strangers = ["a{b.other.example", "", "localhost@other.example", "other.example#localhost", "127.0.0.1.example"]
    strangers += ["localhost:80@other.example", "localhost:x", "[::1", "127a0a0a1"]
    assert {status(ask("/api/export", host=host)) for host in strangers} == {400}
    assert {status(ask("/api/export", host=host)) for host in (address, "localhost", "LOCALHOST:9000")} == {200}
    flood = [ask("/api/session", {"name": f"nobody {number}", "password": "a guess"}) for number in range(100)]
    assert status(ask("/health")) == status(ask("/api/session", {"name": "ann", "password": "long enough"})) == 200
    assert set(map(status, flood)) == {403}


def test_a_change_needs_a_login_and_another_site_gets_nothing(line):
    address = line.configure(web={"port": 0}).start().status()["page"]
    output("user", line.config, "day shift", input="a long password\n")

    def ask(path, body=None, **headers):
        headers = {"Content-Type": "application/json"} | {key.replace("_", "-"): text for key, text in headers.items()}
        request = urllib.request.Request(f"{address}/api/{path}", body and json.dumps(body).encode(), headers)
        try:
            response = urllib.request.urlopen(request)
        except urllib.error.HTTPError as error:
            response = error
        response.close()
        return response

    batch = {"do": "batch", "batch": "B1"}
    cookie = ask("session", {"name": "day shift", "password": "a long password"}).headers["Set-Cookie"].split(";")[0]
    assert ask("change", batch).status == 401
    assert ask("change", batch, Cookie=cookie, Origin="https://other.example").status == 403
    assert ask("change", batch, Cookie=cookie, Content_Type="text/plain").status == 415
    assert ask("change", {"do": "user", "name": "x", "password_hash": "y"}, Cookie=cookie).status == 400
    assert [ask("live", Host="other.example").status, ask("live", Sec_Fetch_Site="cross-site").status] == [400, 403]
    assert ask("change", batch, Cookie=cookie).status == 200
    output("user", line.config, "day shift", "--remove")
    assert ask("change", batch, Cookie=cookie).status == 401


@pytest.mark.long
def test_a_viewer_cannot_write_over_opc_ua_until_they_are_made_an_operator(line):
    output(
        "user",
        line.configure(opcua={"port": (port := free_port())}).config,
        "vera",
        "--role",
        "viewer",
        input="long enough\n",
    )
    line.start()
    with Client(f"opc.tcp://vera:long%20enough@127.0.0.1:{port}") as client:
        batch = client.get_node(ua.NodeId("line/Batch", 2))
        with pytest.raises(ua.uaerrors.BadUserAccessDenied):
            batch.write_value("B1")
        assert "as operator" in output("user", line.config, "vera", "--role", "operator")
        batch.write_value("B2")
    assert line.status()["monitors"]["line"]["batch"] == "B2"
