"""What /v1/docs offers can be sent as it is."""

from django.test import Client

from tests.edges.test_api_fuzz import no_way_out  # noqa: F401
from tests.pages.access_table import PARAMETERS


def test_every_json_body_has_an_example_that_is_taken(offline_api, sink, no_way_out):  # noqa: F811
    api, answers = offline_api, {}
    api.post("/connectors", name="hook", kind="webhook", url=sink.url)
    api.run("Write the notes", level="suggest", enabled=False)
    with api.scope():
        real = {name: find() for name, find in PARAMETERS.items() if name != "member_id"}
    for path, operations in Client().get("/v1/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            if body := operation.get("requestBody", {}).get("content", {}).get("application/json"):
                assert "example" in body, f"Add {method.upper()} {path} to autonomy_site/api_examples.py"
                answer = api.request(method.upper(), path.removeprefix("/v1").format(**real), body["example"])
                answers[method, path] = answer.status_code, answer.text
    # One that names an object may find it in the wrong state, or without the tool that it names.
    assert {
        route: answer
        for route, answer in answers.items()
        if answer[0] >= 300 and not ("{" in route[1] and answer[0] in (404, 409))
    } == {}
    assert answers["post", "/v1/missions"][0] == 201
