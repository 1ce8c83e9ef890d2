"""Missions to start from, each with what it needs and whether this tenant has that."""

from dataclasses import dataclass, field
from typing import Any

from django.urls import reverse

from missions.models import Workspace
from missions.workspace import sandbox
from tenants.models import Connector


@dataclass(frozen=True)
class Need:
    text: str
    met: bool | None  # None: it is up to the person who launches
    href: str = ""  # where to set it up


@dataclass(frozen=True)
class Example:
    key: str
    title: str
    text: str
    preset: str  # one of the launch form's
    needs: list[Need]
    settings: dict[str, Any] = field(default_factory=dict)  # beyond the preset's


def examples() -> list[Example]:
    """For the tenant in scope."""
    kinds = set(Connector.objects.values_list("kind", flat=True))
    projects = Workspace.objects.exclude(name="").exclude(repository="").exclude(setup_command="")
    project = projects.order_by("name").values_list("name", flat=True).first()

    def connector(kind: Connector.Kind, text: str) -> Need:
        return Need(text, kind in kinds, reverse("connectors", query={"add": kind}, fragment="add"))

    return [
        Example(
            "research",
            "Research a question",
            "Do heat pumps work well in cold climates? Search the web, read at least two good sources, and write a "
            "one-page brief in brief.md. End it with a section named Sources that links each page you used.",
            "overnight",
            [connector(Connector.Kind.SEARCH, "A search connector, or addresses in the text")],
            {"verification_hooks": [_must_write("brief.md", "Sources")]},
        ),
        Example(
            "fix",
            "Fix a Python project",
            "The tests of this project fail. Find the cause and fix the code until they pass. Don't change the tests. "
            "Keep the change small: I will take it as a patch.",
            "tests",
            [
                Need("The sandbox", not sandbox.unavailable_reason()),
                Need(
                    "A workspace with the repository, and a set-up command that installs its packages",
                    project is not None,
                    reverse("workspaces"),
                ),
            ],
            {"workspace": project} if project else {},
        ),
        Example(
            "analyse",
            "Analyse a spreadsheet and a PDF",
            "Read the attached spreadsheet and PDF. Compare the figures in the spreadsheet with what the PDF says, and "
            "write report.md: the main numbers, where the two disagree, and what to check next.",
            "overnight",
            [Need("A spreadsheet and a PDF, which you attach", None)],
            {"verification_hooks": [_must_write("report.md")]},
        ),
        Example(
            "digest",
            "Send a summary from an MCP server",
            "Read the open items from the MCP server, and change nothing there. Summarise them in at most five lines, "
            'and send that to the webhook as {"text": "..."}.',
            "overnight",
            [
                connector(Connector.Kind.MCP, "An MCP server"),
                connector(Connector.Kind.WEBHOOK, "A webhook"),
                Need("Your approval before it sends", None),
            ],
        ),
    ]


def _must_write(path: str, contains: str | None = None) -> dict[str, str | None]:
    return {"kind": "file", "when": "mission", "path": path, "contains": contains}
