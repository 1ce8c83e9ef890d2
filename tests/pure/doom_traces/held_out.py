"""Traces written after the detector was finished. It has not been changed to suit them, and gets some wrong."""

# Tool output is kept on one line, as it was measured.
# ruff: noqa: E501

from missions.loop.agent.doom import Exchange
from tests.pure.doom_traces import Trace, clock, each, edit, fetch, hook, read, run, say, search, uid, wait, write

CITIES = ["Lisbon", "Oslo", "Quito", "Hanoi", "Accra"]
PAYWALL = "Subscribe to keep reading. Get unlimited access to all of our journalism for one dollar a week. Already a subscriber? Sign in."
POLICY = "Refunds are possible within 30 days of purchase if the item is unused. Contact support with the order number to start one."


def sql(query, text, failed=False):
    return Exchange("warehouse__query", {"sql": query}, text, failed)


def ask(message, text):
    return Exchange("invoke_agent", {"connector": "support", "message": message}, text)


LOOPS = [
    Trace(
        "installing with no network",
        [
            run(
                command,
                f"WARNING: Retrying after <HTTPSConnection object at 0x7fa1b{n}c3d90>: Temporary failure in name resolution\nERROR: No matching distribution found for pandas",
                1,
            )
            for n, command in enumerate(
                [
                    "pip install pandas",
                    "pip install --user pandas",
                    "python -m pip install pandas",
                    "pip3 install pandas",
                ]
            )
        ],
        1,
    ),
    Trace(
        "guessed table names",
        [
            sql(
                f"SELECT * FROM {table} LIMIT 5",
                f'relation "{table}" does not exist\nLINE 1: SELECT * FROM {table} LIMIT 5',
                True,
            )
            for table in ["sales", "orders_2026", "public.revenue", "Invoices", "fact_sales"]
        ],
        1,
    ),
    Trace(
        "a build that is cleaned and fails again",
        each(
            range(4),
            lambda n: [
                run("rm -rf dist"),
                run(
                    "npm run build",
                    f"error TS2307: Cannot find module './api'\nlog: /home/app/.npm/_logs/2027-01-02T03_1{n}_0{n}_12{n}Z-debug-0.log",
                    2,
                ),
            ],
        ),
        2,
    ),
    Trace(
        "a file made, tried and deleted",
        [
            write("probe.py", "import lxml"),
            run("python probe.py", "ModuleNotFoundError: No module named 'lxml'", 1),
            Exchange("delete_file", {"path": "probe.py"}, "Deleted."),
        ]
        * 4,
        3,
    ),
    Trace(
        "a search and its paywalled hit",
        each(
            ["acme merger terms", "terms of the Acme merger", "acme merger deal terms", "Acme merger terms details"],
            lambda query: [
                search(
                    query,
                    "1. Acme agrees to merge with Bolt - https://paper.example/acme - The two firms said on Monday that they had agreed on terms",
                ),
                fetch("https://paper.example/acme", PAYWALL),
            ],
        ),
        2,
    ),
    Trace(
        "a remote agent that rewords its answer",
        [
            ask(question, answer)
            for question, answer in [
                ("What is the refund policy?", POLICY),
                ("Please explain the refund policy", "You can get a refund for 30 days on unused items."),
                ("Tell me the policy on refunds", "Unused items are refundable within 30 days."),
                ("Refund policy?", "We refund unused goods up to 30 days after purchase."),
            ]
        ],
        1,
    ),
    Trace(
        "a person asked the same question",
        [
            Exchange("ask_human", {"question": question}, "Use the blue one.")
            for question in [
                "Which logo should I use?",
                "Which logo should I use, please?",
                "So which logo should I use?",
                "Which logo should I use now?",
            ]
        ],
        1,
    ),
    Trace(
        "a claim of success sent back",
        each(
            ["The report is ready.", "I wrote the report.", "All done, see report.md.", "Finished."],
            lambda summary: [
                Exchange(
                    "finish_goal",
                    {"status": "done", "summary": summary, "files": ["report.md"]},
                    "report.md does not exist.",
                    True,
                )
            ],
        ),
        1,
    ),
    Trace(
        "a bad key retried with waits",
        each(range(8), lambda n: [hook({"text": "Summary"}, "401 Unauthorized: the key was revoked", True), wait(5)]),
        1,
    ),
    Trace(
        "a compiler error that moves down the file",
        each(
            range(6),
            lambda n: [
                run("go build ./...", f"./main.go:{20 + n}:2: undefined: cfg", 1),
                edit("main.go", f"// step {n}", f"// step {n}\n// step {n + 1}"),
            ],
        ),
        3,
    ),
    Trace("seven files in a ring", [read(f"docs/{n}.md", f"See page {(n + 1) % 7}.") for n in range(7)] * 4, 7),
    Trace(
        "apologies after an error",
        [
            run("make", "No rule to make target 'all'", 2),
            say("I apologise for the confusion."),
            say("You're right, sorry."),
            say(""),
            say("I apologise again."),
        ],
        1,
    ),
]

HEALTHY = [
    Trace("a query for each city", [sql(f"SELECT count(*) FROM shops WHERE city = '{city}'", "0") for city in CITIES]),
    Trace(
        "a query narrowed step by step",
        [
            sql("SELECT count(*) FROM orders" + " AND x".join(["", *"123"][: n + 1]), str(900 // (n + 1)))
            for n in range(4)
        ],
    ),
    Trace(
        "a queue drained", [Exchange("jobs__pop", {}, f'{{"id": "{uid(city)}", "city": "{city}"}}') for city in CITIES]
    ),
    Trace(
        "a deployment that passes through stages",
        [
            fetch("https://deploy.example/9", f"{clock(n)} {stage}")
            for n, stage in enumerate(["queued", "building", "building", "testing", "testing", "live"])
        ],
    ),
    Trace(
        "two services watched all night",
        each(
            range(12),
            lambda n: [
                fetch("https://a.example/health", f"up {clock(n)}"),
                fetch("https://b.example/health", "up"),
                wait(600),
                say("Both are fine."),
            ],
        ),
    ),
    Trace(
        "a benchmark that gets faster",
        each(
            range(5),
            lambda n: [
                edit("sort.py", f"BLOCK = {2**n}", f"BLOCK = {2 ** (n + 1)}"),
                run("python bench.py", f"best of 5: {90 - 15 * n} ms"),
            ],
        ),
    ),
    Trace(
        "lint errors fixed one at a time",
        each(
            range(6),
            lambda n: [
                run("ruff check .", f"app/m{n}.py:3:1: F401 unused import\nFound {6 - n} errors.", 1),
                edit(f"app/m{n}.py", "import os\n", ""),
            ],
        ),
    ),
    Trace(
        "images converted with the same warning",
        [
            run(
                f"convert {city}.png {city}.jpg",
                "WARNING: The convert command is deprecated in this version, use the magick command instead of convert or magick convert",
            )
            for city in CITIES
        ],
    ),
    Trace(
        "a link check with three dead links in a row",
        [
            fetch(f"https://docs.example/{city}", "404 Not Found" if 0 < n < 4 else f"About {city}", 0 < n < 4)
            for n, city in enumerate(CITIES)
        ],
    ),
    Trace(
        "a plan consulted between chapters",
        each(
            range(6),
            lambda n: [
                read("plan.md", "Six chapters on tides."),
                Exchange("list_files", {"path": "sources"}, "tides.pdf"),
                write(f"chapter{n}.md", f"Chapter {n}"),
            ],
        ),
    ),
    Trace(
        "a bisection",
        each(
            range(6),
            lambda n: [
                run(f"git checkout HEAD~{2 ** (5 - n)}", f"HEAD is now at {uid(n).hex[:7]} Change {n}"),
                run("./check.sh", "ok" if n in (0, 3) else "wrong total", int(n not in (0, 3))),
            ],
        ),
    ),
    Trace(
        "suppliers paid the same amount",
        [
            Exchange(
                "initiate_payment",
                {"connector": city.lower(), "amount_usd": "20", "memo": "January"},
                f"Paid. Reference {uid(city)}",
            )
            for city in CITIES
        ],
    ),
]
