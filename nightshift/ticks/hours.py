"""The hours in which a tenant's ticks may come, on its own clock."""

from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, model_validator

from tenants.values import Input

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
DAYS: tuple[Day, ...] = get_args(Day)


def _typed_time(value: Any) -> Any:
    if isinstance(value, time):
        return value
    text = "".join(str(value).split()).upper().replace(".", ":")
    text = "0:00" if text in ("24", "24:00") else text
    for form in ("%H:%M", "%H:%M:%S", "%H", "%I:%M%p", "%I%p"):
        try:
            return datetime.strptime(text, form).replace(tzinfo=UTC).time()
        except ValueError:
            continue
    raise ValueError("Give a time of day, such as 22:00.")


TimeOfDay = Annotated[
    time,
    BeforeValidator(_typed_time),
    AfterValidator(lambda at: at.replace(second=0)),
    PlainSerializer(lambda at: f"{at:%H:%M}", return_type=str),
]


class WorkingHours(Input):
    start: TimeOfDay
    end: TimeOfDay = Field(description="If it is not after `start`, it is on the next day.")
    days: list[Annotated[Day, BeforeValidator(lambda day: str(day).strip().lower()[:3])]] = Field(
        list(DAYS), max_length=7, description="The days on which the hours start."
    )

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
