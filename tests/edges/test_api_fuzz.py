"""Generated requests to every route of the API. FUZZ_EXAMPLES=100 makes a long run, and FUZZ_SEED another one."""

import os
import socket
from collections import Counter

import pytest
from django.core.cache import cache
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from autonomy_site.api import api as ninja_api
from tenants.notifications import wire
from tests.pages.access_table import PARAMETERS

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 3))
ADDRESS_FIELDS = ("url", "base_url")
# These go last, so that the others meet live objects and the offline brain.
LAST = ("/stop", "/halt", "PUT /v1/autonomy/config", "DELETE ")


@pytest.fixture
def no_way_out(monkeypatch, sink):
    """Only the sink can be looked up, and no channel sends, whatever was generated."""
    look_up = socket.getaddrinfo

    def only_the_sink(host, port, *args, **kwargs):
        if (host, port) != ("127.0.0.1", sink.port):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return look_up(host, port, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", only_the_sink)
    monkeypatch.setattr(wire, "send", lambda channel, message: "Nothing is sent from this test.")


def with_address(value, url):
    if not isinstance(value, dict):
        return value
    return {
        key: url if key in ADDRESS_FIELDS and isinstance(item, str) else with_address(item, url)
        for key, item in value.items()
    }


def test_no_generated_request_gets_a_500(offline_api, sink, no_way_out):
    import schemathesis
    from django.core.wsgi import get_wsgi_application

    api, answers = offline_api, []
    api.post("/connectors", name="hook", kind="webhook", url=sink.url)
    api.run("Write the notes", {"picture.png": b"x"}, level="suggest", enabled=False)
    with api.scope():
        real = {name: str(find()) for name, find in PARAMETERS.items() if name != "member_id"}
    schema = schemathesis.openapi.from_wsgi("/v1/openapi.json", get_wsgi_application())
    schema.config.generation.update(with_security_parameters=False)  # or it spends its requests on bad tokens
    operations = [each.ok() for each in schema.get_all_operations()]
    assert len(operations) == sum(map(len, ninja_api.get_openapi_schema()["paths"].values()))

    def send(case, names_real_objects):
        case.body = with_address(case.body, sink.url)
        if names_real_objects:
            case.path_parameters = {name: real[name] for name in case.path_parameters}
        cache.clear()  # or a long run would only meet the rate limits
        answer = case.call(headers={"Authorization": f"Bearer {api.token}"})
        answers.append((answer.status_code, case.operation.label, case.path_parameters, case.query, case.body))

    for operation in sorted(operations, key=lambda each: [word in each.label for word in reversed(LAST)]):
        has_input = operation.body or operation.query or (EXAMPLES > 10 and operation.path_parameters)
        modes = list(schemathesis.GenerationMode) if has_input else [schemathesis.GenerationMode.POSITIVE]
        cases = st.one_of([operation.as_strategy(generation_mode=mode) for mode in modes])
        limits = settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        run = given(cases, st.sampled_from([True, True, True, False]))(send)
        seed(f"{os.environ.get('FUZZ_SEED', 1)} {operation.label}")(limits(run))()

    print(f"{len(answers)} requests to {len(operations)} operations: {Counter(answer[0] for answer in answers)}")
    assert {answer[1]: answer for answer in answers if answer[0] >= 500} == {}
    assert {200, 201, 422} <= {answer[0] for answer in answers}
    assert 401 not in {answer[0] for answer in answers}
