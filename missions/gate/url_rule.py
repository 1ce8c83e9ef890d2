"""An address can carry data out. So a mission that has read anything fetches, unasked, only addresses it was given.

All of this is worked out from rows, and so holds across goals, workers and restarts.
"""

from missions.models import Action, Approval, Mission
from missions.tools import urls
from missions.tools.registry import Tool
from missions.tools.web import FetchUrl

WHY = "The agent made this address up after reading other things, so it could carry them out."
ADVICE = (
    "Not fetched: use an address exactly as the owner, a search result or a fetched page's link gave it. "
    "If only this one will do, call fetch_url with it again, and the owner will be asked."
)


def is_made_up(tool: Tool, mission: Mission) -> bool:
    if not isinstance(tool, FetchUrl) or not (mission.has_read or mission.tainted_by):
        return False
    key = urls.key(tool.url)
    if not key or Action.objects.filter(mission_id=mission.id, links__contains=key).exists():
        return False
    answers = Approval.objects.filter(mission_id=mission.id).exclude(note="").values_list("note", flat=True)
    said = [mission.text, *mission.notes, *answers]
    return not any(urls.key(address) == key for text in said for address in urls.typed_in(text))


def was_turned_back(tool: Tool, mission: Mission) -> bool:
    earlier = Action.objects.filter(mission_id=mission.id, tool=tool.name, target=tool.target())
    return earlier.filter(held_back=Action.HeldBack.MADE_UP_ADDRESS).exists()
