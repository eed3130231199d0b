"""What the page asks of the journal. Each view is sent as JSON, where a NamedTuple becomes a list."""
