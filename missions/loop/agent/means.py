"""What a mission has left of its money and time, in words for the model."""

from datetime import timedelta

from django.utils import timezone

from foundation.money import dollars
from missions.brain.prices import FREE
from missions.brain.provider import Brain
from missions.loop.worker.paying import money_left
from missions.loop.worker.run import Run
from missions.models import Mission


def left(run: Run, brain: Brain) -> list[str]:
    money = [] if brain.known_price() is FREE else [dollars(money_left(run, brain))]
    return [*money, in_words(time_left(run.mission))]


def time_left(mission: Mission) -> timedelta:
    whole = timedelta(hours=mission.config.max_hours, seconds=-mission.sec_used)
    return mission.deadline - timezone.now() if mission.deadline else whole


def in_words(time: timedelta) -> str:
    minutes = max(int(time.total_seconds() // 60), 1)
    return f"{round(minutes / 60)} hours" if minutes >= 120 else f"{minutes} minute{'s' * (minutes != 1)}"
