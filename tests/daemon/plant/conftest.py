import pytest

from support.control_system import ControlSystem


@pytest.fixture
def control_system():
    """Makes a `ControlSystem`, and closes it afterwards."""
    made = []

    def control_system(security=None, **tags):
        made.append(ControlSystem(security, **tags))
        return made[-1]

    yield control_system
    for system in made:
        system.close()
