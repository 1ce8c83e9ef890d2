"""Fingerprint how well doom loops are caught: python -m tests.pure.doom_report"""

from statistics import median
from timeit import repeat

from missions.loop.agent.doom import detect, fingerprint, window
from tests.pure.doom_traces import development, held_out


def report(title, traces):
    wasted, missed, false_alarms = [], 0, 0
    print(title)
    for trace in traces:
        exchanges, loop = trace.alarm()
        if loop and (trace.useful is None or exchanges <= trace.useful):
            false_alarms += 1
            print(f"  FALSE ALARM  {trace.name}: {loop.kind} at exchange {exchanges}")
        elif loop:
            wasted.append(exchanges - trace.useful)
            print(f"  {wasted[-1]:2} wasted    {trace.name}: {loop.kind}")
        elif trace.useful is not None:
            missed += 1
            print(f"  MISSED       {trace.name}")
    loops = sum(trace.useful is not None for trace in traces)
    print(f"  Missed {missed} of {loops} loops; {false_alarms} false alarms in {len(traces) - loops} healthy traces.")
    print(f"  Calls wasted before a catch: median {median(wasted):g}, most {max(wasted)}.\n")


def microseconds_to_detect(trace):
    trail = [fingerprint(exchange) for exchange in trace.exchanges * window()][-window() :]
    return min(repeat(lambda: detect(trail), number=20, repeat=5)) / 20 * 1e6


if __name__ == "__main__":
    report("Development traces", development.LOOPS + development.HEALTHY)
    report("Held-out traces", held_out.LOOPS + held_out.HEALTHY)
    times = [microseconds_to_detect(trace) for trace in development.LOOPS + development.HEALTHY]
    print(f"detect on a full window: median {median(times):.0f} µs, most {max(times):.0f} µs.")
