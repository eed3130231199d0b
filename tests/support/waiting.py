import time


def wait_for(condition, what, seconds=60):
    """Return the condition's first true value. The limit only ends a test that has failed."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.03)
    return value
