"""Crashes of a worker in the test's own process."""

from contextlib import contextmanager, suppress

from django.db import connection
from django.db.models import Q
from django.utils import timezone

from missions.models import Mission
from tenants.scoping import across_tenants
from tests.support.missions import run_due


class Crash(BaseException):
    """Nothing in the product catches it, so the open transaction is rolled back and the lease stays taken."""


@contextmanager
def crashing_at(number, statement=""):
    """The block dies just before its n-th SQL statement that starts like this. Yields the statements seen."""
    seen = []

    def watch(execute, sql, *rest):
        if sql.startswith(statement):
            seen.append(sql)
            if len(seen) == number:
                raise Crash
        return execute(sql, *rest)

    with suppress(Crash), connection.execute_wrapper(watch):
        yield seen


def end_leases():
    with across_tenants():
        Mission.objects.filter(Q(leased=True) | Q(needs_recovery=True)).update(due_at=timezone.now())


def take_over():
    end_leases()
    run_due()
