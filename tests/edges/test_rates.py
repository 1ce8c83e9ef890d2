from datetime import UTC, datetime

import pytest
import time_machine
from django.contrib.auth.models import User
from django.test import Client

from autonomy_site.rates import DOWNLOADS, TRIALS
from tenants.passwords import GUESSES
from tests.support.missions import LocalApi


@pytest.fixture
def clock():
    with time_machine.travel(datetime(2030, 1, 1, 12, 0, 15, tzinfo=UTC), tick=False) as traveller:
        yield traveller


def use_up(rate, who, but=0):
    for _ in range(rate.a_minute - but):
        rate.count(who)


def test_dear_requests_get_a_429_in_their_own_tenant_until_the_next_minute(offline_api, signed_in, clock):
    api, other, owner = offline_api, LocalApi.of_new_tenant("rival"), signed_in()
    mission = api.launch(start=False)
    use_up(DOWNLOADS, f"{api.tenant.pk}:owner", but=1)
    use_up(TRIALS, f"{api.tenant.pk}:owner")
    assert api.request("GET", "/journal/export").status_code == 200
    refused = [
        api.request("GET", f"/missions/{mission}/zip"),
        api.request("POST", "/autonomy/tick"),
        owner.get("/journal/export/"),
        owner.post("/settings/model/"),
    ]
    assert [(answer.status_code, answer["Retry-After"]) for answer in refused] == [(429, "45")] * 4
    assert "120 a minute" in refused[0].json()["detail"]
    assert api.mission(mission) and owner.get("/settings/model/").status_code == 200
    assert other.request("GET", "/journal/export").status_code == 200
    clock.shift(45)
    assert api.request("GET", "/journal/export").status_code == 200


def test_guesses_across_names_are_limited_but_a_known_browser_still_signs_in(transactional_db, clock):
    User.objects.create_user("ada", password="correct horse battery")
    known, stranger, right = Client(), Client(), {"username": "ada", "password": "correct horse battery"}
    assert known.post("/sign-in/", right).status_code == 302
    use_up(GUESSES, "127.0.0.1", but=1)
    last, refused = (stranger.post("/sign-in/", {"username": name, "password": "guess"}) for name in ("one", "two"))
    assert (last.status_code, refused.status_code, refused["Retry-After"]) == (422, 429, "45")
    assert known.post("/sign-in/", right).status_code == 302
