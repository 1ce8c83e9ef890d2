"""Running missions in the test's own process."""

from datetime import timedelta

from django.utils import timezone

from missions.loop.advance import advance
from missions.loop.worker.sweep import due_missions
from missions.models import Mission
from tenants.accounts import NewTenant, create_tenant, issue_token, local_actor
from tenants.models import Role
from tenants.scoping import across_tenants, in_tenant
from tests.support.api import Api


def run_due():
    """One worker, which goes on until nothing is due."""
    while due := due_missions(100):
        advance(due[0])


def skip_back_offs():
    with across_tenants():
        waiting = Mission.objects.filter(status=Mission.Status.QUEUED)
        waiting.update(due_at=timezone.now() - timedelta(seconds=1), not_before=None)


class LocalApi(Api):
    """A tenant's API in this process, where nothing runs until the test says so."""

    def __init__(self, tenant, role=Role.OWNER):
        self.tenant, self.actor = tenant, local_actor(tenant, "the test")
        with in_tenant(tenant):
            super().__init__(issue_token(self.actor, str(role), role))

    @classmethod
    def of_new_tenant(cls, slug):
        return cls(create_tenant(NewTenant(slug=slug)))

    def scope(self):
        return in_tenant(self.tenant)

    def run(self, text="Write the report", files=None, **settings):
        """Launch a mission, work until nothing is due, and return it."""
        mission_id = self.launch(text, **settings)
        for path, content in (files or {}).items():
            self.upload(mission_id, path, content if isinstance(content, bytes) else content.encode())
        return self.go_on(mission_id)

    def go_on(self, mission):
        run_due()
        return self.mission(mission if isinstance(mission, str) else mission["id"])

    def root(self, mission):
        """The folder of a mission's workspace."""
        with self.scope():
            return Mission.objects.get(pk=mission if isinstance(mission, str) else mission["id"]).workspace.root


def outcome(mission):
    return mission["status"], mission["reason"]


def statuses(mission):
    return [goal["status"] for goal in mission["goals"]]
