"""The sample night's missions, their files, and each reply that stands in for a model's."""

from dataclasses import dataclass, field
from typing import Any

from missions.brain.messages import Reply
from missions.brain.offline import tool_call

TICKETS = """id,cause,subject
101,billing,The invoice shows the old address
102,sign-in,The reset link has expired
103,sign-in,No reset email arrives
104,export,The CSV has no header row
105,sign-in,The reset link has expired
106,billing,Charged twice in one month
107,sign-in,Locked out after changing my email
"""
BRIEF = """# Support this week

> Scripted for the sample night. No model wrote this.

Four of the seven tickets are about **signing in**, and three of those about the reset email.

| Cause | Tickets |
|---|---|
| Sign-in | 4 |
| Billing | 2 |
| Export | 1 |

## Next steps

1. Let the reset link last longer.
2. Look into the double charge in ticket 106.
"""
SIGN_UPS = {"Jul": 120, "Aug": 134, "Sep": 161, "Oct": 158, "Nov": 212, "Dec": 187}
PRICING = "# Pricing\n\n| Plan | A month | Seats |\n|---|---|---|\n| Solo | $9 | 1 |\n| Team | $39 | 5 |\n"
CHANGELOG = "# Changelog\n\n## 2.3\n\n- Search finds archived projects.\n"
MERGED = "Add a header row to CSV exports\nLet reset links last 24 hours\n"
RELEASE = "## 2.4\n\n- CSV exports have a header row.\n- Reset links last 24 hours.\n\n## 2.3"


@dataclass(frozen=True)
class Scene:
    text: str
    level: str
    goals: dict[str, list[Reply]]
    files: dict[str, str] = field(default_factory=dict)
    checks: list[dict[str, str]] = field(default_factory=list)


def _says(text: str, tool: str, **arguments: Any) -> Reply:
    return tool_call(f"[scripted] {text}", tool, **arguments)


def _ends(summary: str, *files: str, status: str = "done", **more: str) -> Reply:
    return tool_call("", "finish_goal", status=status, summary=f"[scripted] {summary}", files=list(files), **more)


def _chart(title: str, values: dict[str, int]) -> str:
    most = max(values.values())
    bars = [
        f'<rect x="{x}" y="{210 - height}" width="44" height="{height}" rx="4" fill="{colour}"/>'
        f'<text x="{x + 22}" y="{203 - height}">{value}</text><text x="{x + 22}" y="230">{label}</text>'
        for place, (label, value) in enumerate(values.items())
        for x, height, colour in [(30 + 64 * place, 145 * value // most, "#5b5bd6" if value == most else "#c3c3ef")]
    ]
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 424 244" font-family="sans-serif" font-size="13" '
        f'text-anchor="middle" fill="#333"><rect width="424" height="244" fill="#fff"/>'
        f'<text x="212" y="26" font-size="15" font-weight="bold">{title}</text>{"".join(bars)}</svg>\n'
    )


TO_UNDO = Scene(
    "Update the pricing page",
    "auto_edit",
    {
        "Raise the Team plan to $49": [
            _says("I’ll find the old price first.", "read_file", path="pricing.md"),
            _says("It stands in one place.", "edit_file", path="pricing.md", old="$39", new="$49"),
            _ends("The price stood in one place only.", "pricing.md", headline="The Team plan now costs $49 a month"),
        ]
    },
    {"pricing.md": PRICING},
)
SCENES = (
    Scene(
        "Sum up this week’s support tickets",
        "auto_edit",
        {
            "Write a one-page brief of the tickets": [
                _says("I’ll count the tickets by their cause.", "read_file", path="tickets.csv"),
                _says("Signing in is the main cause.", "write_file", path="brief.md", content=BRIEF),
                _ends(
                    "The brief has the causes and two next steps.",
                    "brief.md",
                    headline="Four of this week’s seven tickets are about signing in",
                    news="important",
                ),
            ]
        },
        {"tickets.csv": TICKETS},
        [{"kind": "file", "path": "brief.md", "contains": "Next steps", "when": "goal"}],
    ),
    TO_UNDO,
    Scene(
        "Chart the sign-ups of the last six months",
        "auto_edit",
        {
            "Draw the sign-ups by month": [
                _says("I’ll read the figures first.", "read_file", path="sign-ups.csv"),
                _says(
                    "Bars suit six values.",
                    "write_file",
                    path="sign-ups.svg",
                    content=_chart("Sign-ups a month", SIGN_UPS),
                ),
                _ends(
                    "Sign-ups rose from 120 in July to 187 in December.",
                    "sign-ups.svg",
                    headline="November was the best month, with 212 sign-ups",
                ),
            ]
        },
        {"sign-ups.csv": "month,sign-ups\n" + "".join(f"{month},{count}\n" for month, count in SIGN_UPS.items())},
    ),
    Scene(
        "Chart last quarter’s churn",
        "auto_edit",
        {
            "Read the churn figures": [
                _says("The figures should be in churn.csv.", "read_file", path="churn.csv"),
                _ends(
                    "I won’t make figures up. Attach the file, and I’ll draw the chart.",
                    status="failed",
                    headline="There is no churn.csv to chart",
                ),
            ]
        },
    ),
    Scene(
        "Draft the release notes for 2.4",
        "suggest",
        {
            "Add 2.4 to the changelog": [
                _says("I’ll see what was merged.", "read_file", path="merged.txt"),
                _says("Two changes concern users.", "edit_file", path="CHANGELOG.md", old="## 2.3", new=RELEASE),
                _ends("The changelog has the notes for 2.4.", "CHANGELOG.md"),
            ]
        },
        {"CHANGELOG.md": CHANGELOG, "merged.txt": MERGED},
    ),
    Scene(
        "Plan the spring workshop",
        "auto_edit",
        {
            "Settle the workshop’s date": [
                _says("Only you can choose this.", "ask_human", question="Should the workshop be in April or in May?"),
                _ends("Your answer is on record. A real model would now plan around it."),
            ]
        },
    ),
)
