"""Leases on short work: whoever sets a row's `leased_until` does the job, and another may take over after that time.

They are never renewed. A mission or a tick can run for any time, so each has a renewed lease of its own.
"""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import Model, Q
from django.utils import timezone


def is_over(*, or_unset: bool = False) -> Q:
    """A row with no `leased_until` is done with, unless `or_unset` says that it is free."""
    return Q(leased_until__lte=timezone.now()) | (Q(leased_until=None) if or_unset else Q())


def take(row: Model, lasts: timedelta, *, or_unset: bool = False, **changes: Any) -> bool:
    """Of all who race for a row, one gets True."""
    return _change(row, is_over(or_unset=or_unset), leased_until=timezone.now() + lasts, **changes)


def give_back(row: Any, free_from: datetime | None = None, **changes: Any) -> bool:
    """Changes nothing, and says False, if another has taken the row since."""
    return _change(row, Q(leased_until=row.leased_until), leased_until=free_from, **changes)


def _change(row: Model, condition: Q, **changes: Any) -> bool:
    if not type(row)._default_manager.filter(condition, pk=row.pk).update(**changes):
        return False
    for name, value in changes.items():
        setattr(row, name, value)
    return True
