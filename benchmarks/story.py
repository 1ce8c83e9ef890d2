"""How many true sentences the check of the story drops, and how many false ones it lets through.

It needs a real model for the second reading: set OPENAI_BASE_URL, OPENAI_API_KEY and AUTONOMY_MODEL. The sentences in
story_cases.json were written and labelled by a model that saw the narrator's request, and nothing of the check.
"""

import json
import os
import random
from pathlib import Path

from benchmarks.measuring import inside, installation, print_table

AT_ONCE = 6  # as in a story


def check():
    from missions.brain.choice import current_brain
    from nightshift.report import checking, reading
    from nightshift.report.schemas import Fact
    from tenants.accounts import get_or_create_tenant
    from tenants.scoping import in_tenant

    given = json.loads(Path(__file__).with_name("story_cases.json").read_text())
    facts, cases = [Fact(**fact, url="/") for fact in given["facts"]], given["cases"]
    random.Random(1).shuffle(cases)
    verdicts = [verdict for case in cases for verdict in checking.check([case], facts)]
    by_code = [not verdict.sentence for verdict in verdicts]
    standing = [verdict for verdict in verdicts if verdict.sentence]
    with in_tenant(get_or_create_tenant("default")[0]):
        for start in range(0, len(standing), AT_ONCE):
            reading.read(current_brain(), standing[start : start + AT_ONCE], facts)
    return [(case, first, verdict.objection) for case, first, verdict in zip(cases, by_code, verdicts, strict=True)]


def main():
    with installation(
        **{name: value for name, value in os.environ.items() if name.startswith(("OPENAI_", "AUTONOMY_"))}
    ) as site:
        found = inside(site, "benchmarks.story:check")
    rows = []
    for name, is_true in (("True", True), ("False", False)):
        own = [(first, objection) for case, first, objection in found if case["true"] == is_true]
        rows.append((name, len(own), sum(first for first, _ in own), sum(bool(objection) for _, objection in own)))
    print_table(("Sentences", "Written", "Dropped by code", "Dropped in all"), rows)
    for case, _, objection in found:
        if case["true"] == bool(objection):
            print(f"{objection or case['fault']}: {case['text']}")


if __name__ == "__main__":
    main()
