"""What a tick is shown, and whether any of it is new."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from django.db.models import Q, QuerySet
from django.utils import timezone

from foundation.money import dollars
from missions import taint
from missions.brain import prompts
from missions.brain.choice import own_provider
from missions.models import Action, Mission, Rule
from missions.tools.registry import OUTWARD
from nightshift.hives.models import Post
from nightshift.hives.tools import as_line, taint_of
from nightshift.payments.models import Payment
from nightshift.payments.service import awaiting_approval
from nightshift.ticks.models import Autopilot, Considered
from tenants.models import Connector

MOST_SHOWN = 20
RECENT_SHOWN = 10
_CLAIM_STANDS = (*Action.OPEN, Action.Status.REJECTED)


def _settings_digest(pilot: Autopilot) -> str:
    """Of what could make a tick decide otherwise about the same things."""
    provider = own_provider()
    parts = [
        pilot.instructions,
        pilot.level,
        provider and [provider.kind, provider.model],
        sorted(Connector.objects.values_list("pk", flat=True)),
        sorted(Rule.objects.filter(allows=False, mission=None, revoked_at=None).values_list("pk", flat=True)),
    ]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _backlog() -> QuerySet[Mission]:
    return Mission.listed.filter(status=Mission.Status.BACKLOG).order_by("pk")


def _weighed(digest: str) -> Q:
    return Q(considered__settings=digest) | Q(considered__claim__status__in=_CLAIM_STANDS)


def has_news(pilot: Autopilot) -> bool:
    """The outcome of an action is never news, so no tick can bring on the next."""
    digest = _settings_digest(pilot)
    return (
        bool(pilot.instructions and digest != pilot.seen_settings)
        or Post.objects.filter(seen_by_tick=False, wakes_tick=True).exists()
        or _backlog().exclude(_weighed(digest)).exists()
    )


@dataclass
class Situation:
    """Read once for each tick. What does not fit in `room` bytes stays new, and the next tick is shown it."""

    pilot: Autopilot
    room: int

    def __post_init__(self) -> None:
        most = max(3, min(MOST_SHOWN, self.room // 1500))
        self._each = max(200, min(2000, self.room // 5 // most))
        self.digest, self._read_at = _settings_digest(self.pilot), timezone.now()
        self.new_missions = list(_backlog().exclude(_weighed(self.digest))[:most])
        self.old_missions = list(_backlog().filter(_weighed(self.digest))[: most - len(self.new_missions)])
        unseen = Post.objects.filter(seen_by_tick=False).select_related("hive")
        self.posts = sorted(unseen.order_by("-wakes_tick", "pk")[:most], key=lambda post: post.id)
        errands = Mission.objects.filter(errand=True, errand_for=None).order_by("-pk").values_list("pk", flat=True)
        actions = Action.objects.filter(mission__in=list(errands[: min(most, RECENT_SHOWN)]))
        self.recent = list(actions.select_related("mission").order_by("pk"))
        self._most = most

    @cached_property
    def _answers(self) -> list[Action]:
        """Outside content is shown to one tick, which it taints. Shown again and again, it would taint them all."""
        since = self.pilot.looked_at
        return [a for a in self.recent if a.outside and a.ended_at and (since is None or a.ended_at >= since)]

    @property
    def tainted_by(self) -> str:
        sources = [*(a.outside for a in self._answers), *(m.tainted_by for m in self.new_missions + self.old_missions)]
        return taint.joined(taint_of(self.posts), *sources)

    def describe(self) -> str:
        claims = Considered.objects.filter(mission__in=self.old_missions).exclude(claim=None)
        claim_of = dict(claims.values_list("mission", "claim__status"))
        missions = sorted(self.new_missions + self.old_missions, key=lambda mission: mission.id)
        return prompts.render(
            "tick_request",
            instructions=prompts.shorten(self.pilot.instructions, max(1000, self.room // 4)),
            backlog=[(mission, self._brief(mission.text), claim_of.get(mission.id)) for mission in missions],
            posts=[prompts.outside(as_line(post, self._each), post.tainted_by) for post in self.posts],
            payments=self._payments(),
            recent=[self._outcome(action) for action in self.recent],
        )

    def _brief(self, text: str) -> str:
        return " ".join(prompts.shorten(text, self._each).split())

    def _payments(self) -> list[str]:
        """Without their memos, which outside content may have shaped."""
        sent = Payment.objects.filter(status__in=Payment.OPEN).order_by("-pk")[: self._most]
        asked = awaiting_approval().values_list("title", flat=True)[: self._most]
        return [
            *(f"{dollars(payment.amount)} to {payment.payee}: {payment.status}" for payment in sent),
            *(f"{title}: waits for an owner's approval" for title in asked),
        ]

    def _outcome(self, action: Action) -> str:
        if action.mission.tainted_by:
            # A connector's name is an owner's word, once the action has passed its check.
            names_connector = action.effect in OUTWARD and action.state_digest
            line = f"{action.tool}{f' on {action.target}' if names_connector else ''}: {action.status}."
            return (
                f"{line}\n{prompts.outside(self._brief(action.result), action.outside)}"
                if action in self._answers
                else line
            )
        arguments = self._brief(json.dumps(action.arguments, ensure_ascii=False))
        return f"{action.tool} {arguments}: {action.status}. {self._brief(action.result)}".strip()

    def mark_seen(self, pilot: Autopilot, claims: Mapping[str, Action], *, had_room: bool) -> None:
        """A tick that filled up on new missions leaves the others new. Each is claimed once, so this ends."""
        pilot.seen_settings, pilot.looked_at = self.digest, self._read_at
        Post.objects.filter(pk__in=[post.pk for post in self.posts]).update(seen_by_tick=True)
        new = {mission.id for mission in self.new_missions}
        claimed = set(_backlog().filter(pk__in=claims).values_list("pk", flat=True))
        for mission_id in claimed | (new if had_room or new.isdisjoint(claims) else set()):
            claim = {"claim": claims[mission_id]} if mission_id in claimed else {}
            Considered.objects.update_or_create(mission_id=mission_id, defaults={"settings": self.digest, **claim})
