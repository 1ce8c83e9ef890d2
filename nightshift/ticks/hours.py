"""The hours in which a tenant's ticks may come, on its own clock."""

from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, PlainSerializer, model_validator

from foundation.values import Input, read_time

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
DAYS: tuple[Day, ...] = get_args(Day)
AnyDay = Annotated[Day, BeforeValidator(lambda day: str(day).strip().lower()[:3])]
TimeOfDay = Annotated[time, BeforeValidator(read_time), PlainSerializer(lambda at: f"{at:%H:%M}", return_type=str)]


class WorkingHours(Input):
    start: TimeOfDay
    end: TimeOfDay = Field(description="If it is not after `start`, it is on the next day.")
    days: list[AnyDay] = Field(list(DAYS), max_length=7, description="The days on which the hours start.")

    @model_validator(mode="after")
    def _has_a_day(self) -> Self:
        if not self.days:
            raise ValueError("Choose at least one day.")
        return self

    def first_from(self, moment: datetime, zone: tzinfo) -> datetime:
        """The moment itself if it is inside the hours, else when they next begin."""
        day = moment.astimezone(zone).date() - timedelta(days=1)
        while True:
            start = datetime.combine(day, self.start, zone).astimezone(UTC)
            end = datetime.combine(day + timedelta(days=self.end <= self.start), self.end, zone).astimezone(UTC)
            if DAYS[day.weekday()] in self.days and max(moment, start) < end:
                return max(moment, start)
            day += timedelta(days=1)
