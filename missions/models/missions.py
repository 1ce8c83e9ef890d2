"""A mission, its goals, and their conversations and actions."""

from datetime import datetime, timedelta
from functools import cached_property
from typing import ClassVar, Self

from django.db import models
from django_scopes import ScopedManager

from foundation.money import from_usd
from foundation.typed_json import optional_json, typed_json
from foundation.values import cut
from missions.brain.messages import Counted
from missions.brain.parts import Image
from missions.config import AutonomyConfig
from missions.models.tracking import TrackedRow
from missions.models.values import Claim, Escalation, HandoverDue, News, Trouble, Undone
from missions.workspace.models import Workspace


class _Listed(models.Manager["Mission"]):
    def get_queryset(self) -> models.QuerySet["Mission"]:
        return super().get_queryset().filter(errand=False)


class Mission(TrackedRow):
    class Status(models.TextChoices):
        BACKLOG = "backlog"
        QUEUED = "queued"
        RUNNING = "running"
        WAITING = "waiting"
        PAUSED = "paused"
        FINISHED = "finished"

    class Reason(models.TextChoices):
        BUDGET = "budget"
        DOOM_LOOP = "doom_loop"
        BRAIN_ERROR = "brain_error"
        PERSON = "person"
        COMPLETED = "completed"
        MAX_STEPS = "max_steps"
        DEADLINE = "deadline"
        FAILED = "failed"
        GUARDRAIL = "guardrail"
        STOPPED = "stopped"

    class Phase(models.TextChoices):
        STARTING = "starting"  # its workspace and its tools are being made ready
        WORKING = "working"  # goals are planned and worked on
        CHECKING = "checking"  # the planner has called it complete, and its checks decide

    # What was asked.
    text = models.TextField()
    name = models.CharField(max_length=100, default="")  # from its first plan
    settings = models.JSONField()
    notes = models.JSONField(default=list)  # what people have told it since
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+")
    offline = models.BooleanField(default=False)
    scripted = models.BooleanField(default=False)  # it holds Python callables, which only its own process has
    launched_by = models.CharField(max_length=200)
    schedule_id = models.CharField(max_length=23, default="")  # the schedule that launched it, whose rules apply
    last_run = models.TextField(default="")  # what that schedule's run before this one came to
    idempotency_key = models.CharField(max_length=200, null=True)
    request_digest = models.CharField(max_length=64, default="")
    errand = models.BooleanField(default=False)  # it only carries one action of a tick or the API, and is never listed
    errand_for = models.ForeignKey("self", models.CASCADE, null=True, related_name="+")

    # Where it stands.
    status = models.CharField(max_length=10, choices=Status, default=Status.BACKLOG)
    reason = models.CharField(max_length=12, choices=Reason, default="")
    detail = models.TextField(default="")  # the reason, in plain words
    caveat = models.TextField(default="")  # once completed: what it went without, as `detail` also tells
    held_by = models.CharField(max_length=10, default="")  # when out of budget: mission, ceiling or allowance
    verified = models.BooleanField(default=False)
    reviewed = models.BooleanField(default=False)  # a model has held all its work against its text
    doubts = models.JSONField(default=list)  # of that review
    handover_due = models.CharField(max_length=6, choices=HandoverDue, default="")
    has_handed_over = models.BooleanField(default=False)
    undone = models.CharField(max_length=6, choices=Undone, default="")
    steps = models.PositiveIntegerField(default=0)
    spent = models.BigIntegerField(default=0)
    saved_by_cache = models.BigIntegerField(default=0)
    saved_by_economy = models.BigIntegerField(default=0)
    active_sec = models.FloatField(default=0)
    sec_before_follow_up = models.FloatField(default=0)  # of `active_sec`: a follow-up has its hours anew
    active_since = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    restored_at = models.DateTimeField(null=True)  # what it changed until then went with its restore point
    output_removed_at = models.DateTimeField(null=True)  # when its conversations and tool results were last removed
    last_seq = models.PositiveIntegerField(default=0)
    last_action = models.PositiveIntegerField(default=0)
    tainted_by = models.TextField(default="")

    # What the loop remembers between turns.
    phase = models.CharField(max_length=10, choices=Phase, default=Phase.STARTING)
    has_read = models.BooleanField(default=False)  # it has been shown a result or a list of files
    plan_errors = models.JSONField(default=list)
    plan_advice = models.TextField(default="")
    notes_planned = models.PositiveIntegerField(default=0)
    checks_passed = models.PositiveIntegerField(default=0)  # of its own checks, while it is checking
    trouble = typed_json(dict[Trouble, Escalation], default=dict)
    brain_failures = models.PositiveIntegerField(default=0)
    context_tokens = models.PositiveIntegerField(null=True)  # what its model turned out to take
    reply_tokens = models.PositiveIntegerField(null=True)  # what its replies turned out to need
    lost_calls = models.PositiveIntegerField(default=0)  # requests in a row that were sent and never answered
    last_call_cost = models.BigIntegerField(default=0)

    # Who works on it, and when.
    due_at = models.DateTimeField(null=True)  # when a worker should next look; while leased, the lease's end
    not_before = models.DateTimeField(null=True)
    in_line = models.BooleanField(default=False)  # waiting for other model calls to end
    leased = models.BooleanField(default=False)
    fence = models.PositiveIntegerField(default=0)
    revision = models.PositiveIntegerField(default=0)  # raised by each change from outside the worker
    crashes = models.PositiveIntegerField(default=0)
    needs_recovery = models.BooleanField(default=False)
    pinned_until = models.DateTimeField(null=True)  # a terminal or script is running it, so workers leave it alone

    objects: ClassVar[models.Manager[Self]] = ScopedManager(tenant="tenant")
    # Those that people know of, which errands are not.
    listed: ClassVar[models.Manager[Self]] = ScopedManager(tenant="tenant", _manager_class=_Listed)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "idempotency_key"], name="one_launch_per_key")]
        indexes = [
            models.Index(fields=["due_at"], condition=models.Q(due_at__isnull=False), name="mission_due"),
            models.Index(fields=["finished_at"], name="mission_by_end"),
            models.Index(fields=["tenant", "id"], name="mission_by_time"),
            models.Index(fields=["tenant", "status", "id"], name="mission_by_status"),
            models.Index(fields=["tenant", "id"], condition=models.Q(errand=True), name="errand_by_time"),
            models.Index(fields=["handover_due"], name="mission_to_hand_over"),
        ]

    goals: "models.Manager[Goal]"
    _parsed: tuple[object, AutonomyConfig] | None = None

    @property
    def config(self) -> AutonomyConfig:
        if self._parsed is None or self._parsed[0] is not self.settings:
            self._parsed = (self.settings, AutonomyConfig.model_validate(self.settings))
        return self._parsed[1]

    @property
    def title(self) -> str:
        return self.name or cut(self.text.partition("\n")[0].strip(), 100)

    @property
    def shown_id(self) -> str | None:
        """The mission that people know it by. An errand has that of the mission it serves, if any."""
        return self.errand_for_id if self.errand else self.id

    @property
    def budget(self) -> int:
        return from_usd(self.config.budget_usd)

    @property
    def has_caveat(self) -> bool:
        return bool(self.caveat)

    @property
    def has_restore_point(self) -> bool:
        return self.config.snapshot and (self.phase != self.Phase.STARTING or self.steps > 0)

    @property
    def is_active(self) -> bool:
        return self.status in (self.Status.QUEUED, self.Status.RUNNING)

    @property
    def sec_used(self) -> float:
        """Of its hours, up to `active_since`."""
        return self.active_sec - self.sec_before_follow_up

    @property
    def deadline(self) -> datetime | None:
        """When its time runs out. None while its clock stands still."""
        if self.active_since is None:
            return None
        return self.active_since + timedelta(hours=self.config.max_hours, seconds=-self.sec_used)


class Goal(TrackedRow):
    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        WAITING = "waiting"
        DONE = "done"
        ANSWERED = "answered"
        FAILED = "failed"
        STOPPED = "stopped"  # by a person, the halt or a schedule
        SKIPPED = "skipped"

    OPEN = (Status.QUEUED, Status.RUNNING, Status.WAITING)
    SUCCEEDED = (Status.DONE, Status.ANSWERED)

    mission = models.ForeignKey(Mission, models.CASCADE, related_name="goals", db_index=False)
    number = models.PositiveIntegerField()
    plan = models.PositiveIntegerField(default=0)  # which plan proposed it; 0 if code did
    title = models.TextField()
    after = models.JSONField(default=list)  # the numbers of the goals that it must follow
    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED)
    verified = models.BooleanField(default=False)
    undone = models.CharField(max_length=6, choices=Undone, default="")
    result = models.TextField(default="")
    headline = models.TextField(default="")
    news = models.CharField(max_length=10, choices=News, default=News.NORMAL)
    handed_over = models.BooleanField(default=False)  # before a follow-up
    files = models.JSONField(default=list)
    caveats = models.JSONField(default=list)  # what it tried to do and did not, whatever its result says
    repairs_check = models.PositiveIntegerField(
        null=True
    )  # the place, among the mission's, of the check that it is for
    repair_failed = models.BooleanField(default=False)  # that check failed again, as its last caveat says
    iterations = models.PositiveIntegerField(default=0)
    iterations_forgiven = models.PositiveIntegerField(default=0)  # made before a person helped it out of a loop

    # While waiting: when it goes on by itself. `needs_person` is true while a card holds it.
    wake_at = models.DateTimeField(null=True)
    needs_person = models.BooleanField(default=False)

    # Its conversation.
    advice = models.TextField(default="")  # its last failed check or new plan, which every brief repeats
    last_message = models.PositiveIntegerField(default=0)
    first_message = models.PositiveIntegerField(default=0)  # the oldest that the model still sees
    brief = models.TextField(default="")
    notes_seen = models.PositiveIntegerField(default=0)
    note = models.TextField(default="")  # what the model wrote down before its older turns were set aside
    counted = optional_json(Counted)  # the last request as the server counted it, to bound the next
    opening = models.CharField(max_length=32, default="")  # a digest of the model, and of how its prompt starts
    thoughts_from = models.PositiveIntegerField(default=0)  # the oldest message whose reasoning is still valid
    cut_offs = models.PositiveIntegerField(default=0)  # replies in a row that even the most room did not hold
    warned_of = models.JSONField(default=list)  # the caps that the model knows to be near
    told_at_half = models.BooleanField(default=False)  # it knows that half of the money or the time is gone

    # Ending it.
    claim = optional_json(Claim)
    contradicted = models.BooleanField(default=False)
    told_of_failed_run = models.BooleanField(default=False)
    stuck_on = models.TextField(default="")  # the trouble for which it needs a new plan
    unwatched_for = models.PositiveIntegerField(default=0)  # exchanges, until it is watched for loops again

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["mission", "number"], name="one_goal_per_number")]

    @property
    def calls_used(self) -> int:
        """Of its mission's `max_iterations`."""
        return self.iterations - self.iterations_forgiven

    @property
    def verdict(self) -> str:
        if self.undone:
            return f"{self.undone} undone"
        words = "answered, unchecked" if self.status == self.Status.ANSWERED else str(self.status)
        return ("verified" if self.verified else words) + (", with a caveat" if self.caveats else "")

    @property
    def account(self) -> str:
        """Its result as plain text. What code knows comes first, so that cutting it short hides no bad news."""
        undone = [f"The owner has since {self.undone} undone its changes to the files."] * bool(self.undone)
        return "\n".join([*undone, *self.caveats, self.result])


class Message(TrackedRow):
    """A model's reply, or something that was said to it, as `brain.parts.ChatMessage` stores it."""

    goal = models.ForeignKey(Goal, models.CASCADE, related_name="+", db_index=False)
    number = models.PositiveIntegerField()
    body = models.JSONField()
    fingerprint = models.JSONField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["goal", "number"], name="one_message_per_number")]


class Action(TrackedRow):
    """One tool call. Its id is its idempotency key."""

    class Status(models.TextChoices):
        PROPOSED = "proposed"
        WAITING = "waiting"  # a card asks about it
        APPROVED = "approved"
        RUNNING = "running"  # its intent is committed
        UNKNOWN = "unknown"  # it may have happened
        DONE = "done"
        FAILED = "failed"
        REJECTED = "rejected"
        SKIPPED = "skipped"

    class HeldBack(models.TextChoices):
        """Why it did not run, where the loop has to know that later."""

        NEVER_REACHED = "never_reached"  # its goal or its mission ended first
        MADE_UP_ADDRESS = "made_up_address"  # the model was told to use one that it had been given

    OPEN = (Status.PROPOSED, Status.WAITING, Status.APPROVED, Status.RUNNING, Status.UNKNOWN)

    mission = models.ForeignKey(Mission, models.CASCADE, related_name="+", db_index=False)
    goal = models.ForeignKey(Goal, models.CASCADE, related_name="+", db_index=False)
    number = models.PositiveIntegerField()
    message_number = models.PositiveIntegerField()
    call_id = models.TextField()
    tool = models.CharField(max_length=200)
    arguments = models.JSONField(default=dict)
    title = models.TextField()
    effect = models.CharField(max_length=10, default="")
    target = models.TextField(default="")
    status = models.CharField(max_length=10, choices=Status, default=Status.PROPOSED)
    allowed_by = models.TextField(default="")  # the level, rule or person that let it run
    state_digest = models.CharField(max_length=64, default="")  # the state of the world that its card showed
    held_back = models.CharField(max_length=20, choices=HeldBack, default="")
    edited = models.BooleanField(default=False)
    same_as = models.CharField(max_length=23, default="")  # the equal action whose card and result it shares
    awaited = models.BooleanField(default=False)  # another action is the same as this one
    result = models.TextField(default="")
    exit_code = models.IntegerField(null=True)  # of a command that ended by itself
    outside = models.TextField(default="")  # where the result came from, if from outside
    links = models.TextField(default="")  # the keys of the web addresses that its result gave
    picture_id = models.CharField(max_length=23, default="")  # the image that its result shows
    changed_paths = models.JSONField(default=list)
    ended_at = models.DateTimeField(null=True)
    fingerprint = models.JSONField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["mission", "number"], name="one_action_per_number")]
        indexes = [models.Index(fields=["goal", "message_number"], name="action_by_message")]

    @cached_property
    def image(self) -> Image | None:
        found = Picture.objects.filter(pk=self.picture_id).first() if self.picture_id else None
        return Image(bytes(found.data), found.media_type, found.width, found.height) if found else None


class Picture(TrackedRow):
    """An image as a model was shown it. The file may change, and the conversation must not."""

    mission = models.ForeignKey(Mission, models.CASCADE, related_name="+")
    data = models.BinaryField()
    media_type = models.CharField(max_length=20)
    width = models.PositiveIntegerField()
    height = models.PositiveIntegerField()
