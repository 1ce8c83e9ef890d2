import json
import os
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from foundation.errors import Invalid
from missions.loop.agent.scripts import Entry
from missions.workspace.files import Folder


class Journal:
    """The entries of the missions that it is given to. With a path, they are also kept in that JSON file."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = Path(path).resolve() if path else None
        self.entries: list[Entry] = []
        if self.path and self.path.exists() and (content := self.path.read_bytes().strip()):
            try:
                self.entries = TypeAdapter(list[Entry]).validate_python(json.loads(content))
            except (ValueError, ValidationError):
                raise Invalid(f"{self.path} is not a journal, and would be overwritten. Choose another file.") from None

    def add(self, entry: Entry) -> None:
        self.entries.append(entry)
        if self.path:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            kept = [{"goal": each.goal, "result": each.result} for each in self.entries]
            Folder(self.path.parent).write(self.path.name, json.dumps(kept, indent=2).encode())
