from pydantic import BaseModel, Field

# In a clone's `.git`, where no agent can write and no listing looks.
FACTS = ".git/autonomy-cloned.json"
SHRUNK = ".git/autonomy-shrunk"
FILLED = ".git/autonomy-filled"


class Cloned(BaseModel):
    """What a mission's clone began as."""

    branch: str = Field(description="Empty if the repository was on no branch.")
    commit: str
    subject: str
    uncommitted: list[str] = Field([], description="The first of the repository's uncommitted files, which it lacks.")
    uncommitted_count: int = 0

    @property
    def in_words(self) -> str:
        return f"{f'{self.branch} at ' if self.branch else ''}{self.commit[:8]}, “{self.subject}”"

    @property
    def warning(self) -> str:
        if not self.uncommitted_count:
            return ""
        more = self.uncommitted_count - len(self.uncommitted)
        named = ", ".join(self.uncommitted) + f" and {more:,} more" * bool(more)
        return f"The repository had uncommitted work, which this clone lacks: {named}."
