"""Every check, in an order in which each can rely on those before it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django.db import Error as DatabaseFailure
from django.db import connection

from missions.brain.choice import current_brain
from missions.brain.provider import Unusable
from nightshift.health import instance, probes, status
from nightshift.health.findings import Finding
from tenants.accounts import DEFAULT_TENANT, find_tenant, local_actor
from tenants.models import Tenant
from tenants.scoping import in_tenant


def examine(slug: str | None, *, brain: bool, connect: bool, set_up: Callable[[], None]) -> dict[str, Any]:
    """Check one tenant or all, and write status.json. `set_up` readies an empty database; no other is migrated."""
    found, tenants = [instance.database(afresh=True)], {}
    if found[0].state == "ok":
        try:
            if not connection.introspection.table_names():
                set_up()
            found.append(instance.migrations())
            if found[-1].state == "ok":
                found += instance.processes(try_awake=True)
                tenants = _examine_tenants(slug, brain)
        except DatabaseFailure as error:
            fix = "Let Autonomy's user read and write it. If it is damaged, use `autonomy restore FILE`."
            found[0] = Finding(name="database", state="failed", detail="A query failed.", on_host=str(error), fix=fix)
    found += [*instance.ignored_database(), *instance.of_the_machine(), *([instance.server()] if connect else [])]
    try:
        status.write_file(status.document(found, tenants))
    except OSError as error:
        fix = "Free some space, and let the user that runs Autonomy write to the data folder."
        found.append(Finding(name="status.json", state="failed", detail=f"It can't be written: {error}", fix=fix))
    return status.document(found, tenants)


def _examine_tenants(slug: str | None, test_brain: bool) -> dict[str, status.TenantStatus]:
    """Testing a brain costs its tenant money, so that is done for one only."""
    everyone = Tenant.objects.filter(deleted_at=None).order_by("slug")
    chosen = find_tenant(slug or DEFAULT_TENANT) if slug or test_brain or not everyone.exists() else None
    statuses = {}
    for tenant in [chosen] if slug and chosen else everyone:
        with in_tenant(tenant):
            actor, tested = local_actor(tenant), []
            probes.probe(actor)
            if test_brain and tenant == chosen:
                with suppress(Unusable):  # the check of prices fails for that
                    tested = probes.examine_brain(actor, current_brain())
            statuses[tenant.slug] = status.tenant_status()
            statuses[tenant.slug].components |= {finding.name: finding for finding in tested}
    return statuses
