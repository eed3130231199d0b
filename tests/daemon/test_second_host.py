"""The page and the OPC UA server, as another computer finds them."""

import json
import sys

import pytest

from support.certificates import make_certificate
from support.hosts import ADDRESSES, two_hosts
from support.in_process import output
from support.paths import ROOT

PASSWORD = "a long password"


@pytest.mark.long
def test_a_second_host_reads_a_value_only_with_encryption_and_a_login(line):
    host = ADDRESSES[0]
    make_certificate(line.folder, "server", "urn:titerwatch:server", address=host)
    for name in "dcs", "stranger":
        make_certificate(line.folder, name, f"urn:{name}")
    secured = {"host": host, "certificate": "server.crt", "private_key": "server.key"}
    line.configure(monitor={"silence_seconds": 1000}, web=secured, opcua=secured | {"trusted": "dcs.crt"})
    output("user", line.config, "dcs", input=f"{PASSWORD}\n")
    with two_hosts() as (daemons_host, second_host):
        [result] = line.start(*daemons_host.prefix).play(5)
        visitor = ROOT / "tests/support/visitor.py"
        found = json.loads(second_host.run(sys.executable, "-P", visitor, host, line.folder, PASSWORD))
        line.stop()
    assert (found["page"][0], 'analyte="glucose"' in found["page"][1]) == (200, True)
    assert found["page with no login"][0] == 401
    assert found["page with another authority"] == "SSLError"
    assert found["page with no TLS"] == "ProtocolError"
    assert found["opcua"] == pytest.approx(result.value)
    assert found["opcua off the trust list"] == "BadCertificateUntrusted"
    assert isinstance(found["opcua with no login"], str)
    assert isinstance(found["opcua with no encryption"], str)
