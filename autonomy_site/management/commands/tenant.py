from typing import Any

from django.core.management.base import CommandParser

from autonomy_site.management.base import AutonomyCommand
from foundation.values import parse
from tenants.accounts import DEFAULT_TENANT, NewTenant, create_tenant, find_tenant, issue_token, local_actor
from tenants.models import Role
from tenants.scoping import in_tenant


class Command(AutonomyCommand):
    help = "Create a tenant, or make another API token for one. The last line printed is a token with the owner's role."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["create", "token"])
        parser.add_argument("slug", help="The tenant's name.")

    def handle(self, *args: Any, **options: Any) -> None:
        new = parse(NewTenant, {"slug": options["slug"]})
        # The default tenant is made on demand, so nobody can know whether it is there yet.
        is_new = options["action"] == "create" and new.slug != DEFAULT_TENANT
        tenant = create_tenant(new) if is_new else find_tenant(new.slug)
        with in_tenant(tenant):
            token = issue_token(local_actor(tenant), "owner", Role.OWNER)
        self.stdout.write(f"An owner's API token for the tenant {tenant.slug}. It is shown only this once:\n{token}")
