"""The daemon as a client of the control system's OPC UA server, which the config calls `plant`."""
