"""Every page and API route, search and export, on a long history and on a tenth of it: python -m benchmarks.pages"""

from statistics import median

from benchmarks.measuring import against, beside, inside, installation, p95, print_table, print_targets
from benchmarks.startup import commands

MISSIONS, WAITING = 10_000, 10_000
LIMIT_MS, LIMIT_GROWTH = 100, 1.5
SLOWEST_SHOWN = 8


def measure(missions, waiting):
    with installation() as site:
        return inside(site, "benchmarks.routes:measure", missions, waiting) | {"commands": commands(site)}


def main():
    small, large = measure(MISSIONS // 10, 0), measure(MISSIONS, WAITING)
    routes = large["routes"]
    slow, crowded = ({route: p95(large[part][route]["times"]) for route in routes} for part in ("routes", "waiting"))
    growth = {route: median(routes[route]["times"]) / median(small["routes"][route]["times"]) for route in routes}
    more_queries = sum(routes[route]["queries"] > small["routes"][route]["queries"] for route in routes)
    sizes = ["{:,} events and {:,} missions".format(*each["size"]) for each in (small, large)]
    print_targets(
        [
            against(
                f"The slowest of {len(routes)} routes at p95, with {sizes[1]}", max(slow.values()), LIMIT_MS, " ms"
            ),
            beside("The middle route at p95", f"{median(slow.values()):.0f} ms"),
            against(f"The most that a route's median grew from {sizes[0]}", max(growth.values()), LIMIT_GROWTH, "x", 2),
            against("Routes that make more queries than they did there", more_queries, 0, ""),
            against(f"The slowest at p95, with {WAITING:,} more waiting", max(crowded.values()), LIMIT_MS, " ms"),
        ]
    )

    shown = {*sorted(slow, key=slow.get)[-SLOWEST_SHOWN:], max(growth, key=growth.get), max(crowded, key=crowded.get)}
    shown |= {route for route in routes if max(slow[route], crowded[route]) > LIMIT_MS or growth[route] > LIMIT_GROWTH}
    print_table(
        ("The slowest routes, and any that miss", "p95, ms", "Growth", "Queries", f"p95 with {WAITING:,} waiting, ms"),
        [
            (
                f"`{route}`",
                f"{slow[route]:.0f}",
                f"{growth[route]:.2f}x",
                routes[route]["queries"],
                f"{crowded[route]:.0f}",
            )
            for route in sorted(shown | {"/", "/inbox/"}, key=slow.get, reverse=True)
        ],
    )

    rows = [
        (name, *(f"{median(each['questions'][name]['times']):,.0f} ms" for each in (small, large)))
        for name in large["questions"]
    ]
    rows += [
        (f"Export as {kind}", *(f"{each['exports'][kind]:,.0f} events a second" for each in (small, large)))
        for kind in large["exports"]
    ]
    rows += [(name, *(f"{each['commands'][name]:,.0f} ms" for each in (small, large))) for name in large["commands"]]
    print_table(("Other work", *sizes), rows)


if __name__ == "__main__":
    main()
