from typing import Any, ClassVar, Self
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db import models
from django.utils import timezone
from django_scopes import ScopedManager, ScopeError

from tenants.db import new_id
from tenants.scoping import current_tenant

# No name that a person gives a tenant can hold a dot.
SAMPLE_PREFIX = "sample."


class Role(models.TextChoices):
    VIEWER = "viewer"
    OPERATOR = "operator"
    OWNER = "owner"

    def covers(self, other: "Role") -> bool:
        return Role.values.index(self) >= Role.values.index(other)


class Tenant(models.Model):
    slug = models.SlugField(unique=True)
    timezone = models.CharField(max_length=64, default="UTC")
    blocked_phrases = models.JSONField(default=list)
    mask_cards = models.BooleanField(default=False)
    mask_national_ids = models.BooleanField(default=False)
    payments_limit = models.BigIntegerField(default=0)
    # Raised by each change of settings, so that running missions know to read them again.
    version = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField(auto_now_add=True)
    halted_at = models.DateTimeField(null=True)  # everything was stopped, and nothing may start
    halted_by = models.CharField(max_length=200, default="")
    deleted_at = models.DateTimeField(null=True)  # nobody can use it, and its data is being removed

    def __str__(self) -> str:
        return self.slug

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def is_sample(self) -> bool:
        """It holds one user's sample night, and nothing else."""
        return self.slug.startswith(SAMPLE_PREFIX)


class TenantRow(models.Model):
    """A row that belongs to one tenant, and can be read or written only in that tenant's scope."""

    # Unindexed, or SQLite prefers this index to selective ones. Each model indexes what it is listed by.
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+", db_index=False)

    objects: ClassVar[models.Manager[Self]] = ScopedManager(tenant="tenant")

    class Meta:
        abstract = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.claim_for_tenant()
        super().save(*args, **kwargs)

    def claim_for_tenant(self) -> None:
        in_scope = current_tenant().pk
        if not self.tenant_id:
            self.tenant_id = in_scope
        elif self.tenant_id != in_scope:
            raise ScopeError("This row belongs to another tenant.")


class PublicRow(TenantRow):
    """A tenant's row with an id that appears in URLs."""

    id = models.CharField(primary_key=True, max_length=23, default=new_id)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True


class Member(TenantRow):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    role = models.CharField(max_length=10, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "user"], name="one_membership")]


class Token(PublicRow):
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    role = models.CharField(max_length=10, choices=Role)
    member = models.ForeignKey(Member, models.CASCADE, null=True, related_name="+")
    expires_at = models.DateTimeField(null=True)

    @property
    def role_now(self) -> Role:
        """A demoted member's tokens are demoted too."""
        return Role(min(self.role, self.member.role if self.member else self.role, key=Role.values.index))


class Invitation(PublicRow):
    digest = models.CharField(max_length=64, unique=True)
    role = models.CharField(max_length=10, choices=Role)
    note = models.CharField(max_length=100, default="")
    member = models.ForeignKey(Member, models.CASCADE, null=True, related_name="+")  # None: the administrator made it
    invited_by = models.CharField(max_length=200)
    expires_at = models.DateTimeField()


class Secret(TenantRow):
    name = models.CharField(max_length=100)
    sealed = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="one_secret_per_name")]


class Period(models.TextChoices):
    DAY = "day"
    MONTH = "month"
    TOTAL = "total"


class Budget(TenantRow):
    """A limit, with the running totals of the charges in its current period."""

    class Kind(models.TextChoices):
        CEILING = "ceiling"  # the tenant's own, over all its model calls
        ALLOWANCE = "allowance"  # the administrator's, over calls on the environment's key

    kind = models.CharField(max_length=10, choices=Kind)
    chosen_limit = models.BigIntegerField(null=True)
    period = models.CharField(max_length=5, choices=Period, default=Period.MONTH)
    starts_at = models.DateTimeField(null=True)
    ends_at = models.DateTimeField(null=True)
    spent = models.BigIntegerField(default=0)
    reserved = models.BigIntegerField(default=0)
    warned_at = models.DateTimeField(null=True)  # when it was last said to be nearly spent

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "kind"], name="one_budget_per_kind")]

    @property
    def limit(self) -> int:
        return int(settings.TENANT_BUDGET) if self.chosen_limit is None else self.chosen_limit

    @property
    def in_words(self) -> str:
        per = {"day": "daily", "month": "monthly", "total": "total"}[self.period]
        return f"{per} budget" if self.kind == self.Kind.CEILING else "monthly allowance on the administrator's key"


class Charge(TenantRow):
    """One model call in the ledger. While it is open, `amount` is the reservation."""

    class State(models.TextChoices):
        OPEN = "open"
        SETTLED = "settled"
        ESTIMATE = "estimate"
        OVERRUN = "overrun"  # the server billed more than the request allowed

    at = models.DateTimeField(default=timezone.now)
    mission_id = models.CharField(max_length=23, default="")
    purpose = models.CharField(max_length=20)
    model = models.CharField(max_length=200)
    settings_digest = models.CharField(max_length=16, default="")  # tells a test of other settings from those in use
    on_allowance = models.BooleanField(default=False)
    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    amount = models.BigIntegerField()
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    # Both are part of the input.
    cached_tokens = models.BigIntegerField(default=0)
    cache_write_tokens = models.BigIntegerField(default=0)

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "at"], name="charge_by_time"),
            models.Index(fields=["tenant", "at"], condition=models.Q(state="estimate"), name="charge_estimated"),
            models.Index(
                fields=["tenant", "state", "mission_id"], condition=models.Q(state="open"), name="charge_open"
            ),
        ]


class PastSpend(models.Model):
    """What a deleted tenant spent on the environment's key in one month. It belongs to the administrator."""

    slug = models.SlugField()
    month = models.DateField()
    amount = models.BigIntegerField()
    allowance = models.BigIntegerField(null=True)


class Connector(PublicRow):
    """An outside service that an owner registered. Its secret is in the vault."""

    class Kind(models.TextChoices):
        WEBHOOK = "webhook"
        MCP = "mcp"
        AGENT = "agent"
        PAYEE = "payee"
        SEARCH = "search"

    name = models.CharField(max_length=50)
    kind = models.CharField(max_length=10, choices=Kind)
    url = models.TextField()
    # A private `host:port` that the administrator allowed for this connector alone.
    allowed_host = models.CharField(max_length=300, default="")
    # For an MCP server: the program to start, if it has no URL, and its tools as last listed, with their marks.
    command = models.TextField(default="")
    tools = models.JSONField(default=list)
    listed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="one_connector_name")]

    @property
    def secret_name(self) -> str:
        return f"connector:{self.id}"
