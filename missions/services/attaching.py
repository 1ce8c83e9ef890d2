"""Gives messages their missions' main deliverables. A file can't be masked, so it goes whole or not at all."""

from collections.abc import Callable, Sequence

from foundation.errors import Refused
from missions.models import Handover
from missions.services import handovers
from missions.tools.documents import screening
from missions.tools.plain_text import Unreadable
from tenants import vault
from tenants.notifications.attachments import Withheld
from tenants.notifications.models import MainFile


def main_files(mission_ids: Sequence[str]) -> list[MainFile]:
    """In the given order, of those that have one."""
    found = {
        each.mission_id: MainFile(each.mission_id, each.mission.title, each.id, main.path, main.size)
        for each in Handover.objects.filter(mission__in=mission_ids).select_related("mission")
        for main in each.deliverables[:1]
    }
    return [found[mission_id] for mission_id in dict.fromkeys(mission_ids) if mission_id in found]


def checked_content(file: MainFile, is_late: Callable[[], bool]) -> bytes:
    handover = Handover.objects.select_related("mission__workspace").filter(mission=file.mission_id).first()
    if handover is None:
        raise Withheld("its mission was deleted")
    if handover.id != file.handover_id:
        raise Withheld("its mission has handed over again since")
    try:
        content = handovers.content(handover, file.path)
        hit = screening.first_hit(file.path, content, vault.policy(), is_late)
    except Refused:
        raise Withheld("it is gone") from None
    except Unreadable:
        raise Withheld("it could not be checked for secrets") from None
    if hit:
        raise Withheld("it holds a blocked phrase" if hit.kind == "phrase" else f"it holds {hit.what}")
    return content
