"""The way to the plant's control system: our own OPC UA server, and a link to its server. Both carry one handshake."""

import logging

logging.getLogger("asyncua").setLevel(logging.CRITICAL)  # it can log a request, password and all
