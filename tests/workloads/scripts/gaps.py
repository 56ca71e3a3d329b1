"""Spins 50 frames deep. At each SIGUSR1 it prints how many nanoseconds it has lost to short interruptions."""
import signal
from time import perf_counter_ns

SHORTEST_NS, LONGEST_NS = 2000, 2000000


def spin():
    lost, last = 0, perf_counter_ns()
    signal.signal(signal.SIGUSR1, lambda *_: print(lost, flush=True))
    print(lost, flush=True)
    while True:
        gap = perf_counter_ns() - last
        last += gap
        if SHORTEST_NS < gap < LONGEST_NS:
            lost += gap


for depth in range(48):
    exec(f"def level_{depth}(): {f'level_{depth + 1}' if depth < 47 else 'spin'}()")
globals()["level_0"]()
