from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foundation.errors import Invalid
from foundation.money import dollars, from_usd, usd_text
from foundation.values import parse
from missions.config import AutonomyConfig
from nightshift.report.archive import ReportSettings
from nightshift.schedules.timing import Timing
from nightshift.ticks.config import TenantConfig
from tenants.budget import TenantChange


@pytest.mark.parametrize("typed", ["5", "$5", " 5,00 ", "5.00 USD", "US$ 5", "５", "٥", 5, 5.0])
def test_an_amount_as_people_type_it(typed):
    assert parse(AutonomyConfig, {"budget_usd": typed}).budget_usd == 5


@pytest.mark.parametrize("typed", ["1,234.50", "1.234,50", "1 234,50"])
def test_an_amount_with_thousands(typed):
    assert parse(AutonomyConfig, {"budget_usd": typed}).budget_usd == Decimal("1234.5")


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"budget_usd": "1,000"}, "could mean 1000 or 1.000"),
        ({"budget_usd": "-1"}, "greater than or equal to 0"),
        ({"budget_usd": "NaN"}, "finite"),
        ({"budget_usd": "€5"}, "budget_usd"),
        ({"max_steps": 0}, "max_steps"),
        ({"level": "yolo"}, "'suggest', 'auto_edit' or 'full_auto'"),
        ({"snapshot_dir": "/tmp"}, "no such field"),
    ],
)
def test_a_bad_value_names_its_cause(values, cause):
    with pytest.raises(Invalid, match=cause):
        parse(AutonomyConfig, values)


@given(st.decimals(min_value=0, max_value=1_000_000, places=12))
def test_amounts_are_exact(usd):
    assert Decimal(usd_text(from_usd(usd))) == usd


def test_amounts_for_people():
    shown = [dollars(from_usd(Decimal(usd))) for usd in ("0", "2", "0.05", "0.00321", "0.00001", "1234.567")]
    assert shown == ["$0.00", "$2.00", "$0.05", "$0.0032", "<$0.0001", "$1,234.57"]


def test_a_launch_is_made_once_for_each_idempotency_key(api):
    def launch(text):
        return api.request("POST", "/missions", {"text": text}, {"Idempotency-Key": "k1"})

    first, again, different = launch("Go"), launch("Go"), launch("Stay")
    assert (first.status_code, again.json()["id"], different.status_code) == (201, first.json()["id"], 409)
    assert len(api.all("/missions?limit=1")) == 1


@pytest.mark.parametrize(
    "body", [b"{", b"[]", b'{"text": " "}', b'{"text": "a", "max_stesp": 1}', b'{"text": "\\ud800"}', b"[" * 100_000]
)
def test_a_bad_body_is_a_422_with_a_sentence(api, body):
    response = api.request("POST", "/missions", body)
    assert (response.status_code, type(response.json()["detail"])) == (422, str)


def test_text_that_a_database_would_refuse_is_kept_readable(api):
    assert api.post("/missions", text="a\0b", start=False)["text"] == "a\ufffdb"
    assert api.refusal("GET", "/missions/a%00b")[0] == 404


@pytest.mark.parametrize(
    ("schema", "field", "typed", "clean"),
    [
        (AutonomyConfig, "max_hours", ["1.5h", "90 min", "90m", "1,5 Hours", "5400s"], 1.5),
        (AutonomyConfig, "approval_hours", ["2 days", "48"], 48),
        (AutonomyConfig, "budget_usd", ["5 dollars"], 5),
        (TenantConfig, "autonomy_interval_sec", ["5m", "300 s", "5 minutes"], 300),
        (TenantChange, "budget_period", [" Daily", "day"], "day"),
        (TenantChange, "timezone", ["new york", "america/new_york"], "America/New_York"),
        (ReportSettings, "hour", ["6 pm", "18:00", " 18", 18], 18),
        (Timing, "date", ["2027-3-4", "2027/03/04", " 4.3.2027"], date(2027, 3, 4)),
    ],
)
def test_lengths_of_time_dates_and_places_as_people_type_them(schema, field, typed, clean):
    assert [getattr(parse(schema, {field: each}), field) for each in typed] == [clean] * len(typed)


@pytest.mark.parametrize(
    ("schema", "field", "typed", "cause"),
    [
        (AutonomyConfig, "max_hours", "5 ms", "valid number"),
        (AutonomyConfig, "max_hours", "2 months", "valid number"),
        (AutonomyConfig, "max_steps", "two", "whole number"),
        (AutonomyConfig, "budget_usd", "€5", "in US dollars"),
        (TenantChange, "timezone", "GMT+1", "not a time zone"),  # Etc/GMT+1 is west of Greenwich
        (ReportSettings, "hour", "7:30", "whole hour"),
        (Timing, "date", "3/4/2027", "year first"),
    ],
)
def test_what_could_be_misread_is_refused_with_an_example(schema, field, typed, cause):
    with pytest.raises(Invalid, match=cause):
        parse(schema, {field: typed})
