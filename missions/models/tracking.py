from collections.abc import Collection
from typing import Any, Self

from tenants import statements
from tenants.models import PublicRow


class TrackedRow(PublicRow):
    """Writes only the fields that changed, so a worker and a person never overwrite each other's.

    Replace the value of a JSON field; a change made in place is not noticed.
    """

    _stored: dict[str, Any]

    class Meta:
        abstract = True

    @classmethod
    def from_db(cls, db: str | None, field_names: Collection[str], values: Collection[Any]) -> Self:
        row = super().from_db(db, field_names, values)
        row._stored = dict(zip(field_names, values, strict=True))
        return row

    def changes(self) -> dict[str, Any]:
        now = vars(self)
        return {name: now[name] for name, old in self._stored.items() if now[name] is not old and now[name] != old}

    def save_changes(self) -> None:
        if self._state.adding:
            self._stored = statements.insert(self)
        elif changes := self.changes():
            statements.update(self, changes)
            self._stored.update(changes)

    def catch_up(self, fresh: Self) -> None:
        """Take the stored values from a newer copy, keeping the changes not yet saved."""
        vars(self).update(fresh._stored | self.changes())
        self._stored = fresh._stored
