import os

from benchmarks.runtimes.harness import FILES, STORE, measure

os.environ["AUTONOMY_DATA_DIR"] = str(STORE)

from autonomy_site.sdk import run_autonomous_mission


def run_mission(text: str) -> str:
    # No planner, so that it makes the same model calls as the peers.
    return run_autonomous_mission(text, folder=FILES, enabled=False, max_iterations=2000).entries[0].result


measure(run_mission)
