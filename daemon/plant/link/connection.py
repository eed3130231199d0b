"""Open a session on the control system's server: encrypted, and only with a trusted certificate, where there is one."""

import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from asyncua import Client, ua
from asyncua.crypto import security_policies
from asyncua.crypto.uacrypto import der_from_x509, x509_from_der

from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.config.plant import Plant
from titerwatch.daemon.plant.certificates import TrustList, read_identity

APPLICATION_URI = "urn:titerwatch:client"  # unless our certificate names another
REQUEST_SECONDS = 4.0
SESSION_MILLISECONDS = 30_000  # after which the server drops the session of a daemon that was killed
_POLICIES = (  # the strongest first
    security_policies.SecurityPolicyAes256Sha256RsaPss,
    security_policies.SecurityPolicyAes128Sha256RsaOaep,
    security_policies.SecurityPolicyBasic256Sha256,
)


@asynccontextmanager
async def connected(plant: Plant) -> AsyncIterator[Client]:
    """Give a client that has a session. If that cannot be had, or is lost inside, raise an error that says why."""
    client = Client(plant.url, timeout=REQUEST_SECONDS)
    client.name = client.description = "titerwatch"
    client.application_uri, client.session_timeout = APPLICATION_URI, SESSION_MILLISECONDS
    try:
        if plant.username:
            client.set_user(plant.username)
            client.set_password(plant.secret())
        await _encrypt(client, plant)
        async with client:
            yield client
    except Exception as error:  # what answers there may be anything, and the library's errors have no one base
        raise TiterwatchError(f"{plant.url}: {_cause(error)}") from error


async def _encrypt(client: Client, plant: Plant) -> None:
    """If the config has certificates, have the client use the strongest policy that the server offers.

    The server's certificate is checked before any password is sent, and only its owner can read what follows.
    """
    if not (plant.certificate and plant.private_key and plant.trusted):
        return
    identity = read_identity(plant.certificate, plant.private_key)
    client.application_uri = identity.application_uri or APPLICATION_URI
    offered = {
        endpoint.SecurityPolicyUri: endpoint.ServerCertificate
        for endpoint in await client.connect_and_get_server_endpoints()
        if endpoint.SecurityMode == ua.MessageSecurityMode.SignAndEncrypt and endpoint.ServerCertificate
    }
    policy = next((policy for policy in _POLICIES if policy.URI in offered), None)
    if policy is None:
        raise TiterwatchError("it offers no SignAndEncrypt with Basic256Sha256 or a later policy")
    certificate = x509_from_der(offered[policy.URI])
    if objection := TrustList(plant.trusted).objection(certificate):
        raise TiterwatchError(objection)
    await client.set_security(
        policy, identity.certificate, identity.private_key, server_certificate=der_from_x509(certificate)
    )


def _cause(error: Exception) -> str:
    """Return why a link has failed, for people."""
    if isinstance(error, ua.UaStatusCodeError):
        return f"it answered {ua.StatusCode(error.code).name}"
    if isinstance(error, TimeoutError):
        return f"it gave no answer in {REQUEST_SECONDS:g} s"
    if isinstance(error, OSError) and error.errno and not isinstance(error, socket.gaierror):
        return os.strerror(error.errno).lower()
    return str(error) or type(error).__name__
