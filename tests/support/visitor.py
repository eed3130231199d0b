"""A client of the page and the OPC UA server, to be run on another host. It prints what each attempt gave, as JSON.

Its arguments are the daemon's address, the folder of the certificates, and the password of the login `dcs`.
"""

import asyncio
import json
import sys
from pathlib import Path

import urllib3
from asyncua import Client, ua
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256
from asyncua.crypto.uacrypto import CertProperties


def page(address, login=None, authority=None):
    """Return the status and the text of the metrics, or the kind of error."""
    with urllib3.PoolManager(ca_certs=authority, retries=False, timeout=30) as pool:
        try:
            response = pool.request("GET", f"{address}/metrics", headers=urllib3.make_headers(basic_auth=login))
        except urllib3.exceptions.HTTPError as error:
            return type(error).__name__
    return [response.status, response.data.decode()]


async def value(host, folder, name, password):
    """Return the glucose that a client with this certificate reads, or the kind of error."""
    client = Client(f"opc.tcp://{host}:4840")
    client.application_uri = f"urn:{name}"
    if password:
        client.set_user("dcs")
        client.set_password(password)
    if name:  # with the server's certificate given, the client talks to no other
        own, key, servers = (
            CertProperties(folder / file, "pem") for file in (f"{name}.crt", f"{name}.key", "server.crt")
        )
        await client.set_security(SecurityPolicyBasic256Sha256, own, key, server_certificate=servers)
    try:
        async with client:
            return await client.get_node(ua.NodeId("line/glucose/Value", 2)).read_value()
    except ua.UaError as error:
        return type(error).__name__


if __name__ == "__main__":
    host, folder, password = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
    authority, login = str(folder / "server.crt"), f"dcs:{password}"
    outcomes = {
        "page": page(f"https://{host}:8700", login, authority),
        "page with no login": page(f"https://{host}:8700", None, authority),
        "page with another authority": page(f"https://{host}:8700", login, str(folder / "stranger.crt")),
        "page with no TLS": page(f"http://{host}:8700"),
        "opcua": asyncio.run(value(host, folder, "dcs", password)),
        "opcua with no login": asyncio.run(value(host, folder, "dcs", None)),
        "opcua off the trust list": asyncio.run(value(host, folder, "stranger", password)),
        "opcua with no encryption": asyncio.run(value(host, folder, None, None)),
    }
    print(json.dumps(outcomes))
