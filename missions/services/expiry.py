"""Cards that nobody approved in time."""

from django.utils import timezone

from missions.lifecycle import cards, state
from missions.lifecycle.change import Change
from missions.lifecycle.outcomes import close_action, wake
from missions.models import Action, Approval
from tenants.models import Tenant
from tenants.scoping import across_tenants, in_tenant

MOST_IN_A_ROUND = 100


def expire(change: Change, card: Approval, action: Action) -> None:
    cards.close_card(change, card, Approval.Status.EXPIRED, f"Expired: {card.title}")
    close_action(change, action, Action.Status.REJECTED, "Not run: nobody approved it in time.")


def expire_overdue() -> None:
    """The sweep's chore. No worker comes to a card whose mission is paused, backs off or is busy with another goal."""
    overdue = {"expires_at__lte": timezone.now()}
    with across_tenants():
        # Naming the tenants lets the index pass over the cards that are closed.
        found = cards.pending().filter(tenant__in=Tenant.objects.filter(deleted_at=None), **overdue)
        missions = set(found.values_list("tenant", "mission")[:MOST_IN_A_ROUND])
    for tenant_id, mission_id in missions:
        with in_tenant(Tenant.objects.get(pk=tenant_id)), state.changing(mission_id, or_errand=True) as change:
            for card in cards.pending().filter(mission=mission_id, **overdue).select_related("action"):
                if card.action:
                    expire(change, card, card.action)
                    wake(change, card.action)
