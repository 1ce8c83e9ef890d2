import pytest

from tests.schedules.support import utc


@pytest.fixture(autouse=True)
def clock(time_machine):
    """Moved by the test. It starts on a Monday, at half past noon in UTC."""
    time_machine.move_to(utc("2027-03-01T12:30"))
    return time_machine
