"""Prints the nanoseconds that an empty `with tally.region(...)` takes, beside the C pair in the same process."""

import ctypes
import statistics
import sys
import time
from collections.abc import Callable, Iterator

import tally

CALLS = 200  # few, so that most batches run undisturbed
BATCHES = 501


def block(calls: int) -> None:
    for _ in range(calls):
        with tally.region("r"):
            pass


def block_in_generator(calls: int) -> None:
    def generator() -> Iterator[None]:
        for _ in range(calls):
            with tally.region("r"):
                pass
        yield

    next(generator())


@tally.region("r")
def nothing() -> None:
    pass


def decorated(calls: int) -> None:
    for _ in range(calls):
        nothing()


def cost(loop: Callable[[int], None]) -> float:
    began = time.perf_counter_ns()
    loop(CALLS)
    return (time.perf_counter_ns() - began) / CALLS


def main() -> None:
    loops: dict[str, Callable[[int], None]] = {
        "C pair": ctypes.CDLL(sys.argv[1]).pairs,
        "with": block,
        "with, in a generator": block_in_generator,
        "decorated function": decorated,
    }
    batches = [[cost(loop) for loop in loops.values()] for _ in range(BATCHES)]
    medians = [statistics.median(costs) for costs in zip(*batches)]
    print(f"{'An empty region':24}{'ns':>8}{'over C':>8}  target")
    for name, median in zip(loops, medians):
        over = median - medians[0]
        verdict = f"under 1000 {'met' if over < 1000 else 'MISSED'}" if name.startswith("with") else ""
        print(f"{name:24}{median:8.0f}{over:8.0f}  {verdict}")


main()
