"""The daemon's own OPC UA server, which the config calls `opcua`."""
