"""The traces that the detector was built against."""

from missions.loop.agent.doom import Exchange
from tests.pure.doom_traces import (
    Trace,
    clock,
    each,
    edit,
    failing_tests,
    fetch,
    hook,
    read,
    run,
    say,
    search,
    uid,
    wait,
    write,
)

HITS = [
    "Heat pumps in cold climates - https://energy.example/cold - Field data from 40 homes",
    "Are heat pumps worth it? - https://news.example/worth-it - A buyer's guide",
    "COP explained - https://wiki.example/cop - The coefficient of performance",
]
QUERIES = [
    "heat pump efficiency winter",
    "how efficient are heat pumps in the cold",
    "heat pump COP below freezing",
    "cold climate heat pump performance",
]
NAMES = ["ada", "bo", "cy", "dee", "eli", "fay"]
LISTING = Exchange("list_files", {}, "README.md\ncart.py\ntests/test_cart.py")
CART = read("cart.py", "def total(items):\n    return sum(item.price for item in items)")
README = read("README.md", "# Cart\nAdds up prices.")
TOTAL = "test_total - assert 90 == 100"


def ranked(query, turn):
    hits = HITS[turn % 3 :] + HITS[: turn % 3]
    return search(query, f'Results for "{query}":\n' + "\n".join(f"{n}. {hit}" for n, hit in enumerate(hits, 1)))


LOOPS = [
    Trace("one file read again and again", [LISTING, *[CART] * 6], 2),
    Trace("two calls in turn", [LISTING, CART] * 5, 2),
    Trace("three calls in turn", [LISTING, CART, README] * 5, 3),
    Trace("five calls in turn", [LISTING, CART, README, run("git status", "clean"), run("git diff")] * 4, 5),
    Trace(
        "an edit made and taken back",
        each(
            range(4),
            lambda n: [
                edit("cart.py", "<", "<="),
                failing_tests(n, TOTAL),
                edit("cart.py", "<=", "<"),
                failing_tests(n + 9, "test_empty - IndexError"),
            ],
        ),
        4,
    ),
    Trace("the same file written again", [write("report.md", "# Report")] * 5, 1),
    Trace("tests rerun with no change", [failing_tests(n, TOTAL) for n in range(5)], 1),
    Trace(
        "tests rerun with other flags",
        [
            failing_tests(n, TOTAL, command=command)
            for n, command in enumerate(["pytest", "python -m pytest", "pytest -x", "python3 -m pytest --no-header"])
        ],
        1,
    ),
    Trace(
        "edits that never move the failure",
        each(range(6), lambda n: [failing_tests(n, TOTAL), edit("cart.py", f"round(x, {n})", f"round(x, {n + 1})")]),
        3,
    ),
    Trace("a search reworded, its hits shuffled", [ranked(query, n) for n, query in enumerate(QUERIES)], 1),
    Trace(
        "an empty search reworded",
        [
            search(query, f"No matches for '{query}'.", "search_files")
            for query in ["tax rate", "tax rates", "the tax rate", "rate of tax"]
        ],
        1,
    ),
    Trace(
        "a page fetched with cache busters",
        [fetch(f"https://shop.example/stock?t={n}", f"Sold out. Generated {clock(n)}") for n in range(5)],
        1,
    ),
    Trace(
        "a hasty poll where only noise moves",
        [
            fetch(
                "https://ci.example/7",
                f'{{"state": "queued", "request_id": "{uid(n)}", "at": "{clock(n)}", "took_ms": {n + 11}}}',
            )
            for n in range(6)
        ],
        1,
    ),
    Trace(
        "a crash with new addresses and temp paths",
        [
            run(
                "python build.py",
                f"OSError: <Writer at 0x7f3a{n}c2d10> can't write /tmp/tmpx{n}k2_ab/out (pid {400 + n})",
                1,
            )
            for n in range(5)
        ],
        1,
    ),
    Trace(
        "guessed file names",
        [
            read(path, f"There is no file named {path}.", True)
            for path in ["config.yml", "conf/app.toml", "my file.txt", "settings.ini", ".env"]
        ],
        1,
    ),
    Trace(
        "guessed commands",
        [
            run(f"{name} report.md", f"sh: 1: {name}: not found", 127)
            for name in ["pandoc", "wkhtmltopdf", "md2pdf", "soffice"]
        ],
        1,
    ),
    Trace(
        "a refused webhook with varied payloads",
        [hook({"to": name}, f"401 for {name}: bad token (request {uid(name)})", True) for name in NAMES],
        1,
    ),
    Trace(
        "edits that miss, with rereads",
        [
            CART,
            *each(
                range(5),
                lambda n: [edit("cart.py", f"sum(x{n})", "0", f"The text 'sum(x{n})' was not found in cart.py."), CART],
            ),
        ],
        2,
    ),
    Trace(
        "promises with no action",
        [
            CART,
            say("I will now fix it."),
            say("Let me get started."),
            say("Next I'll edit the file."),
            say("Working on it."),
        ],
        1,
    ),
    Trace("talk between identical calls", each(range(5), lambda n: [say(f"Let me look again ({n})."), LISTING]), 2),
    Trace(
        "old ground in no order",
        [LISTING, CART, README, CART, LISTING, README, LISTING, CART, CART, README, LISTING, CART, README],
        3,
    ),
    Trace(
        "a ticket opened again and again",
        [hook({"title": "Disk full"}, f'{{"id": {101 + n}, "created": true}}') for n in range(5)],
        1,
    ),
]

HEALTHY = [
    Trace("a poll that advances", [fetch("https://ci.example/7", f"progress {4 * n}%") for n in range(25)]),
    Trace(
        "a poll that counts rows",
        [read("status.json", f'{{"rows": {1000 * n}, "at": "{clock(n)}"}}') for n in range(25)],
    ),
    Trace("a countdown", [fetch("https://ci.example/7", f"building, ETA {90 - 10 * n}s") for n in range(9)]),
    Trace(
        "a log that grows",
        [run("cat job.log", "".join(f"{clock(k)} batch saved\n" for k in range(n))) for n in range(1, 9)],
    ),
    Trace("identical polls with waits", [fetch("https://ci.example/7", "pending"), wait()] * 15),
    Trace("polls that sleep in the shell", [run("sleep 20 && cat state", "pending")] * 8),
    Trace(
        "backing off from a busy server",
        each(range(6), lambda n: [fetch("https://api.example/a", "503 Service Unavailable", True), wait(2**n)]),
    ),
    Trace("thirty different writes", [write(f"notes/{n}.md", f"Note {n}") for n in range(30)]),
    Trace("one draft revised", [write("essay.md", "A sentence. " * n) for n in range(1, 8)]),
    Trace("many files read", [read(f"src/m{n}.py", f"def f{n}(): ...") for n in range(30)]),
    Trace(
        "identical files read",
        [read(f"{name}/LICENSE", "Permission is granted, free of charge. " * 9) for name in NAMES],
    ),
    Trace("paging through a file", [read("times.log", f"{clock(n)} ok\n" * 20, offset=20 * n) for n in range(8)]),
    Trace(
        "different searches",
        [search(query, f"{query}: a guide - https://energy.example/{n}\n{HITS[0]}") for n, query in enumerate(QUERIES)],
    ),
    Trace(
        "an audit that finds nothing",
        [
            search(word, "No matches.", "search_files")
            for word in ["eval(", "pickle.loads", "shell=True", "verify=False", "md5"]
        ],
    ),
    Trace("greps that find nothing", [run(f"grep -r {word} src", "", 1) for word in ["eval", "pickle", "exec", "md5"]]),
    Trace("folders made one by one", [run(f"mkdir {path}") for path in ["a", "a/b", "a/b/c", "a/b/c/d"]]),
    Trace(
        "a mail to each customer",
        [
            hook({"to": name, "text": "Your order has shipped"}, f'{{"id": "{uid(name)}", "status": "queued"}}')
            for name in NAMES
        ],
    ),
    Trace(
        "failures that shrink",
        each(
            range(5),
            lambda n: [failing_tests(n, *[f"test_{name}" for name in NAMES[n:]]), edit("cart.py", f"a{n}", f"b{n}")],
        ),
    ),
    Trace(
        "a fix at the third try",
        [
            *each(range(3), lambda n: [failing_tests(n, TOTAL), edit("cart.py", f"a{n}", f"b{n}")]),
            run("pytest -q", "12 passed in 0.3s"),
        ],
    ),
    Trace(
        "green tests after each step",
        each(range(8), lambda n: [edit("cart.py", f"old{n}", f"new{n}"), run("pytest -q", f"12 passed in 0.{n}s")]),
    ),
    Trace(
        "dead links among live ones",
        each(
            range(6),
            lambda n: [
                fetch(f"https://a.example/{n}", f"Article {n}"),
                fetch(f"https://b.example/{n}", "404 Not Found", True),
            ],
        ),
    ),
    Trace(
        "thinking aloud between steps",
        each(range(5), lambda n: [say("Now the next part."), say("Here is my plan."), write(f"part{n}.md", "text")]),
    ),
]
