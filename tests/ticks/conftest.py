import pytest


@pytest.fixture
def payee(api, sink):
    """The sink, registered as the payee `shop`, under a ceiling of $100."""
    sink.secret = api.post("/connectors", name="shop", kind="payee", url=f"{sink.url}/pay")["generated_secret"]
    api.patch("/tenant", payments_budget_usd="100")
    return sink


@pytest.fixture
def clock(time_machine):
    """Moved by the test. It starts on a Monday, at noon in UTC."""
    time_machine.move_to("2027-03-01T12:00:00+00:00")
    return time_machine
