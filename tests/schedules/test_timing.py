from datetime import timedelta
from itertools import islice, takewhile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foundation.errors import Invalid
from foundation.values import parse
from nightshift.schedules.timing import Timing, coming_in_words
from tests.schedules.support import utc


def slots(after, zone, **timing):
    found = parse(Timing, timing).settled(zone).after(utc(after), zone)
    return [f"{slot:%m-%d %H:%M}" for slot in islice(found, 3)]


def test_a_time_that_the_clock_skips_or_repeats_runs_once():
    daily = {"zone": "America/New_York", "repeat": "daily"}
    assert slots("2027-03-13T00:00", at="02:30", **daily) == ["03-13 07:30", "03-14 07:00", "03-15 06:30"]
    assert slots("2027-11-06T00:00", at="01:30", **daily) == ["11-06 05:30", "11-07 05:30", "11-08 06:30"]
    assert slots("2027-11-07T06:15", at="01:30", **daily)[0] == "11-08 06:30"  # asked in the repeated hour


def test_weekdays_follow_the_tenants_clock_into_summer_time():
    assert slots("2027-03-26T08:00", "Europe/Berlin", repeat="Weekdays", at="9")[0] == "03-29 07:00"


@settings(max_examples=40)
@given(
    st.sampled_from(
        [("America/New_York", "2027-03-13"), ("America/New_York", "2027-11-06"), ("Australia/Lord_Howe", "2027-04-02")]
    ),
    st.sampled_from(["30 1 * * *", "0,30 2 * * *", "0 * * * *", "*/20 1-3 * * *"]),
    st.integers(0, 48 * 60),
)
def test_the_slots_are_the_same_whenever_they_are_asked_for(change, cron, minutes):
    (zone, day), timing = change, Timing(cron=cron)
    start = utc(f"{day}T00:00")
    every = list(takewhile(lambda slot: slot < start + timedelta(days=4), timing.after(start, zone)))
    moment = start + timedelta(minutes=minutes)
    assert timing.first_after(moment, zone) == next(slot for slot in every if slot > moment)


@pytest.mark.parametrize(
    "typed", ["7am", "7:00", "07.00", " 7 AM ", "7", "7 a.m.", "07:00:00", "0700", "7h00", "７:００"]
)
def test_a_time_is_read_as_people_type_it(typed):
    assert parse(Timing, {"repeat": "daily", "at": typed}).in_words() == "Every day at 07:00"


def test_a_single_run_comes_when_that_time_next_does():
    assert slots("2027-03-01T12:30", "UTC", at="11pm") == ["03-01 23:00"]
    assert slots("2027-03-01T12:30", "UTC", at="2am") == ["03-02 02:00"]
    words = [coming_in_words(utc(f"2027-03-0{day}T22:00"), "Europe/Berlin") for day in (1, 2, 3)]
    assert words == ["Tonight at 23:00", "Tomorrow at 23:00", "Wednesday 3 March at 23:00"]


@pytest.mark.parametrize(
    ("timing", "cause"),
    [
        ({"at": "25:00"}, "time"),
        ({"repeat": "daily"}, "time of day"),
        ({"repeat": "weekly", "at": "7"}, "day of the week"),
        ({"cron": "* * * * * *"}, "five fields"),
        ({"cron": "61 * * * *"}, "Bad minute"),
        ({"cron": "0 0 30 2 *"}, "Bad day-of-month"),
        ({"cron": "0 7 * * *", "repeat": "daily", "at": "8"}, "takes no cron"),
        ({"at": "7", "date": "9999-12-31"}, "10 years"),
    ],
)
def test_a_timing_that_is_wrong_or_ambiguous_is_refused_with_its_cause(timing, cause):
    with pytest.raises(Invalid, match=cause):
        parse(Timing, timing).settled("UTC")
