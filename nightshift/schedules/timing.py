"""When a schedule is due, on the tenant's clock."""

import datetime as dt
from collections.abc import Iterator
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from django.utils import dateformat, timezone
from pydantic import AfterValidator, Field

from foundation.errors import Invalid
from foundation.values import Choice, Date, Input
from nightshift.ticks.hours import DAYS, AnyDay, TimeOfDay

Repeat = Literal["once", "hourly", "daily", "weekdays", "weekly", "monthly", "cron"]
# The fields that each kind of timing takes. It needs all of them but `date`.
FIELDS: dict[str, tuple[str, ...]] = {
    "once": ("at", "date"),
    "hourly": (),
    "daily": ("at",),
    "weekdays": ("at",),
    "weekly": ("at", "day"),
    "monthly": ("at",),
    "cron": ("cron",),
}
DAY_NAMES = dict(zip(DAYS, ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"), strict=True))
MOST_YEARS_AHEAD = 10
_MISSING = {"at": "Give a time of day, such as 07:00.", "day": "Choose a day of the week.", "cron": "Give a cron line."}
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def _cron(text: str) -> str:
    line = _NICKNAMES.get(text.lower()) or " ".join(text.strip("\"'`").split())
    if len(line.split()) != 5:
        raise ValueError("A cron line has five fields: minute, hour, day, month and weekday. Such as: 0 7 * * 1-5")
    try:
        next(CronSim(line, timezone.now()))
    except CronSimError as error:
        raise ValueError(f"{error} in this cron line.") from None
    except StopIteration:
        raise ValueError("This cron line is never due.") from None
    return line


class Timing(Input):
    repeat: Annotated[Repeat, Choice] | None = Field(None, description="Default: `cron` if that is given, else `once`.")
    at: TimeOfDay | None = Field(None, description="In the tenant's time zone, such as 07:00 or 7am.")
    day: AnyDay | None = None
    date: Date | None = Field(None, description="For `once`. Default: when that time next comes.")
    cron: Annotated[str, Field(max_length=200), AfterValidator(_cron)] | None = None

    def settled(self, zone: str) -> "Timing":
        """Just the timing, checked, with nothing left to defaults."""
        repeat = self.repeat or ("cron" if self.cron else "once")
        for name in ("cron", "at", "day", "date"):
            given = getattr(self, name) is not None
            if given and name not in FIELDS[repeat]:
                raise Invalid(f"A schedule whose repeat is {repeat} takes no {name}. Leave one out.", field=name)
            if not given and name in FIELDS[repeat] and name in _MISSING:
                raise Invalid(_MISSING[name], field=name)
        timing = Timing(repeat=repeat, at=self.at, day=self.day, date=self.date, cron=self.cron)
        now = timezone.now()
        if timing.date and abs(timing.date.year - now.year) > MOST_YEARS_AHEAD:
            raise Invalid(f"Give a date within the next {MOST_YEARS_AHEAD} years.", field="date")
        if repeat == "once" and timing.date is None:
            timing.date = now.astimezone(ZoneInfo(zone)).date()
            timing.date += dt.timedelta(days=timing.first_after(now, zone) is None)
        return timing

    def after(self, moment: dt.datetime, zone: str) -> Iterator[dt.datetime]:
        """The slots that follow, in UTC, where a clock that is put back can't confuse their order."""
        clock = ZoneInfo(zone)
        once = [dt.datetime.combine(self.date, self.at, clock)] if self.date and self.at else None
        for local in once or CronSim(self._line(), moment.astimezone(clock)):
            if (slot := local.astimezone(dt.UTC)) > moment:
                yield (moment := slot)

    def first_after(self, moment: dt.datetime, zone: str) -> dt.datetime | None:
        return next(self.after(moment, zone), None)

    def _line(self) -> str:
        if self.at is None:
            return self.cron or _NICKNAMES["@hourly"]
        days = {"weekdays": "* * 1-5", "weekly": f"* * {self.day}", "monthly": "1 * *"}.get(self.repeat or "", "* * *")
        return f"{self.at.minute} {self.at.hour} {days}"

    def in_words(self) -> str:
        if self.at is None:
            return str(CronSim(self.cron, timezone.now()).explain()) if self.cron else "Every hour, on the hour"
        if self.date:
            return f"Once, on {dateformat.format(self.date, 'l j F Y')} at {self.at:%H:%M}"
        if self.day:
            return f"Every {DAY_NAMES[self.day]} at {self.at:%H:%M}"
        days = {"weekdays": "Every weekday", "monthly": "On the first of each month"}
        return f"{days.get(self.repeat or '', 'Every day')} at {self.at:%H:%M}"


def coming_in_words(moment: dt.datetime, zone: str) -> str:
    local, today = moment.astimezone(ZoneInfo(zone)), timezone.localdate(timezone=ZoneInfo(zone))
    near = {0: "Tonight" if local.hour >= 18 else "Today", 1: "Tomorrow"}.get((local.date() - today).days)
    return f"{near or dateformat.format(local, 'l j F' if local.year == today.year else 'l j F Y')} at {local:%H:%M}"


def span_in_words(since: dt.datetime, until: dt.datetime, zone: str) -> str:
    first, last = since.astimezone(ZoneInfo(zone)), until.astimezone(ZoneInfo(zone))
    if since == until:
        return dateformat.format(first, r"\a\t H:i \o\n j M")
    start = dateformat.format(first, "H:i" if first.date() == last.date() else r"H:i \o\n j M")
    return f"from {start} to " + dateformat.format(last, r"H:i \o\n j M")
