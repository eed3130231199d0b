"""Real parts for the tests to use."""
