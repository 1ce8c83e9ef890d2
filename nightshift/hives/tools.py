"""How missions and ticks read and write hives."""

from collections.abc import Iterable
from typing import Annotated

from django.db.models import QuerySet
from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from foundation.values import Name, Storable
from missions import taint
from missions.brain import prompts
from missions.models import Action, Mission
from missions.services.errands import TICK
from missions.tools.registry import Context, Effect, Preview, Result, Tool, ToolError, register
from nightshift.hives.models import Hive, Post
from nightshift.hives.service import PostText, publish
from tenants.prepared import prepared

POSTS_READ = 20


class HiveTool(Tool):
    target_field = "hive"

    @classmethod
    def rule_target(cls, typed: str, context: Context) -> str:
        try:
            return TypeAdapter(Name).validate_python(typed)
        except ValidationError:
            raise ToolError("Give a hive's name: letters, digits and dashes.") from None


@register
class PostToHive(HiveTool):
    """Post to a hive, a named message thread that people and other missions read."""

    name = "post_to_hive"
    effect = Effect.WRITE
    transactional = True

    hive: Name
    text: PostText

    @classmethod
    def is_of_use(cls, context: Context) -> bool:
        return bool(_any_hive())

    def title(self) -> str:
        return f"Post to the hive {self.hive}"

    def target(self) -> str:
        return self.hive

    def preview(self, context: Context) -> Preview:
        return Preview("text", self.text)

    def run(self, context: Context) -> str:
        mission = context.mission
        from_tick = mission.errand and mission.launched_by == TICK
        claimed = Mission.objects.filter(pk=mission.id, considered__claim__status=Action.Status.DONE).exists()
        post = Post(
            text=self.text,
            author=mission.launched_by if mission.errand else mission.title,
            by_agent=from_tick or not mission.errand,
            mission_id=mission.shown_id or "",
            tainted_by=mission.tainted_by,
            seen_by_tick=from_tick,
            wakes_tick=not (from_tick or claimed),
        )
        context.tools_changed |= not Hive.objects.exists()  # the first hive brings its tools
        publish(self.hive, post)
        return f"Posted to {self.hive}."


@register
class ReadHive(HiveTool):
    """Read the newest posts of a hive, or of all hives. `before` takes a post's id, to read older ones."""

    name = "read_hive"
    effect = Effect.READ

    hive: Annotated[Name | None, BeforeValidator(lambda name: name or None)] = None
    before: Annotated[str, Field(max_length=30), Storable] = ""

    @classmethod
    def offered(cls, context: Context) -> bool:
        return bool(_any_hive())

    def title(self) -> str:
        return f"Read the hive {self.hive}" if self.hive else "Read the hives"

    def target(self) -> str:
        return self.hive or ""

    def forbidden_by(self, rule_target: str) -> bool:
        return self.hive in (None, rule_target)

    def run(self, context: Context) -> Result:
        posts = Post.objects.select_related("hive").order_by("-pk")
        if self.hive:
            if not Hive.objects.filter(name=self.hive).exists():
                raise ToolError(f"There is no hive named {self.hive}. Leave `hive` out to read them all.")
            posts = posts.filter(hive__name=self.hive)
        found = list((posts.filter(pk__lt=self.before) if self.before else posts)[: POSTS_READ + 1])
        shown: list[Post] = []
        room = context.result_limit - 200
        for post in found[:POSTS_READ]:
            room -= len(as_line(post).encode())
            if shown and room < 0:
                break
            shown.insert(0, post)
        lines = [as_line(post) for post in shown]
        if len(found) > len(shown):
            lines.insert(0, f"[There are older posts. Read them with before={shown[0].id}.]")
        return Result("\n".join(lines) or "There are no posts.", outside=taint_of(shown))


def as_line(post: Post, limit: int = 40_000) -> str:
    """Later lines are indented, so that no post can pass for two."""
    text = "\n    ".join(prompts.shorten(post.text, limit).splitlines())
    who = f"an agent ({post.author})" if post.by_agent else post.author
    return f"- {post.created_at:%Y-%m-%d %H:%M} UTC, in {post.hive.name}, from {who}: {text}"


def taint_of(posts: Iterable[Post]) -> str:
    return taint.joined(*(post.tainted_by for post in posts))


@prepared
def _any_hive() -> QuerySet[Hive]:
    return Hive.objects.all()[:1]
