"""Playing the sample night, in a tenant that each user has at most one of."""

from decimal import Decimal

from foundation.db import write
from foundation.errors import Forbidden
from missions.services.launch import Attachment, NewMission, launch
from nightshift.sample.story import SCENES
from tenants.access import Actor
from tenants.accounts import get_or_create_tenant, local_actor
from tenants.budget import set_allowance
from tenants.models import SAMPLE_PREFIX, Member, Role, Tenant
from tenants.scoping import in_tenant

LAUNCHED_BY = "the sample night"


def play(actor: Actor) -> Tenant:
    """Playing it again leads to the same night. The user is only an operator there, and the tenant has no owner."""
    actor.require(Role.OPERATOR)
    if actor.member is None or actor.tenant.is_sample:
        raise Forbidden("The sample night starts from a tenant of your own.")
    with write():
        tenant, is_new = get_or_create_tenant(f"{SAMPLE_PREFIX}{actor.member.user_id}")
        director = local_actor(tenant, LAUNCHED_BY)
        with in_tenant(tenant):
            Member.objects.get_or_create(user_id=actor.member.user_id, role=Role.OPERATOR)
            if is_new:
                tenant.timezone = actor.tenant.timezone
                tenant.save(update_fields=["timezone"])
                set_allowance(director, Decimal(0))
    with in_tenant(tenant):
        for scene in SCENES:
            settings = {"text": scene.text, "level": scene.level, "verification_hooks": scene.checks, "sandbox": False}
            files = [Attachment(path, text.encode()) for path, text in scene.files.items()]
            launch(director, NewMission.model_validate(settings), files, idempotency_key=scene.text, needs_brain=False)
    return tenant
