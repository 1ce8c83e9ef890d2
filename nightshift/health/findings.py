"""What a check found."""

from typing import Literal

from pydantic import BaseModel, Field


class Finding(BaseModel):
    name: str
    state: Literal["ok", "idle", "warning", "failed"] = Field(description="Only `failed` makes the doctor fail.")
    detail: str
    fix: str = ""
    # Paths, addresses and other programs' errors. They are for the administrator, and never reach a tenant.
    on_host: str = Field("", exclude=True)

    def in_full(self) -> dict[str, str]:
        return {"state": self.state, "detail": f"{self.detail} {self.on_host}".strip(), "fix": self.fix}
