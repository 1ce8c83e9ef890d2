"""Which handovers stand by themselves in a report, and the one line that tells of each schedule's runs."""

from dataclasses import dataclass, field
from datetime import datetime

from django.db.models import Count, F, Max, OuterRef, Q, QuerySet, Subquery, Sum
from django.db.models import Window as Over
from django.db.models.functions import RowNumber

from foundation.money import usd_text
from missions.models import Handover
from missions.models.values import News
from nightshift.report.schemas import ScheduleLine
from nightshift.schedules.models import Schedule

MOST_HANDOVERS = 50
MOST_SCHEDULES = 20
RUNS_APART, IMPORTANT_RUNS_APART = 3, 10


@dataclass(frozen=True)
class Work:
    handovers: list[Handover] = field(default_factory=list)  # the weightiest first
    schedules: list[ScheduleLine] = field(default_factory=list)
    total: int = 0  # of missions that are no schedule's runs


def gather(among: QuerySet[Handover], most: int = MOST_HANDOVERS, lines_since: datetime | None = None) -> Work:
    """However busy a schedule is, it pushes no other mission out."""
    has_news, counts = ~Q(news=News.NONE), Q(at__gte=lines_since) if lines_since else Q(pk__isnull=False)
    groups = among.values("schedule_id").annotate(
        total=Count("pk"),
        runs=Count("pk", filter=counts),
        with_news=Count("pk", filter=counts & has_news & Q(is_trouble=False)),
        with_trouble=Count("pk", filter=counts & Q(is_trouble=True)),
        spent=Sum("cost", filter=counts),
        last_at=Max("at"),
        name=Subquery(Schedule.objects.filter(pk=OuterRef("schedule_id")).values("name")),
    )
    counted = {group["schedule_id"]: group for group in groups.order_by("schedule_id")}
    if not counted:
        return Work()
    own = counted.pop("", {"total": 0})
    place = Over(RowNumber(), partition_by=[F("schedule_id"), F("news"), F("is_trouble")], order_by="-at")
    room = Q(place__lte=RUNS_APART) | Q(news=News.IMPORTANT, place__lte=IMPORTANT_RUNS_APART)
    ranked = among.filter(has_news | Q(schedule_id="")).annotate(place=place)
    chosen = ranked.filter(room | Q(schedule_id="", place__lte=most)).values("pk")
    found = sorted(Handover._base_manager.filter(pk__in=chosen).select_related("mission__workspace"), key=_weight)
    # Runs that only say the same again are left to their schedule's line.
    distinct = {(each.schedule_id or each.id, each.outcome, each.lead): each for each in reversed(found)}
    lines = [
        ScheduleLine(id=key, spent_usd=usd_text(int(group["spent"])), **{**group, "name": group["name"] or ""})
        for key, group in counted.items()
        if group["runs"]
    ]
    lines.sort(key=lambda line: (-line.with_trouble, -line.with_news))
    return Work(sorted(distinct.values(), key=_weight)[:most], lines[:MOST_SCHEDULES], own["total"])


def _weight(handover: Handover) -> tuple[object, ...]:
    is_important = handover.news == News.IMPORTANT
    return not is_important, bool(handover.schedule_id), not handover.is_trouble, -handover.at.timestamp()
