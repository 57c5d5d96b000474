# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Timing Sluice beside a peer on a machine whose speed drifts.

The two take turns, round by round. Each round gives its best time, and the result is the median of
the rounds' ratios: a slow phase then hits both sides of a pair, and cancels out.
"""

import time
from collections.abc import Callable, Sequence
from statistics import geometric_mean, median
from typing import NamedTuple

from ratios import Row

ROUNDS = 9

# Runs one round, and returns its best time in seconds.
Round = Callable[[], float]


class Paired(NamedTuple):
    speedup: float  # the peer's time over Sluice's
    ours: float  # median seconds
    peer: float


def compare(ours: Round, peer: Round, rounds: int = ROUNDS) -> Paired:
    pairs = [(ours(), peer()) for _ in range(rounds)]
    return Paired(
        median(b / a for a, b in pairs), median(a for a, _ in pairs), median(b for _, b in pairs)
    )


def mean_of(results: Sequence[Paired]) -> Paired:
    return Paired(*(geometric_mean(column) for column in zip(*results, strict=True)))


def best_of(call: Callable[[], object], seconds: float = 0.05, least: int = 3) -> Round:
    """A round that repeats the call for `seconds`, and at least `least` times."""

    def one_round() -> float:
        times: list[float] = []
        end = time.perf_counter() + seconds
        while (start := time.perf_counter()) < end or len(times) < least:
            call()
            times.append(time.perf_counter() - start)
        return min(times)

    return one_round


def time_text(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("us", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}" if seconds < 999 * size else f"1000 {unit}"
    return f"{seconds * 1e9:.0f} ns"


class Table:
    """Prints a row as each case ends, and remembers the targets that were missed."""

    def __init__(self, interface: str, threads: int, peer: str = "ORT") -> None:
        self.missed: list[str] = []
        self.interface, self.threads, self.peer = interface, threads, peer
        self.title = f"{threads} thread{'s' * (threads > 1)}"
        self._print((f"{interface}, {self.title}", "Sluice", peer, "speed-up", "target", ""))

    def add(
        self, case: str, result: Paired, target: float | None = None, recorded: bool = True
    ) -> None:
        met = target is None or result.speedup >= target
        if not met:
            self.missed.append(case)
        times = (time_text(result.ours), time_text(result.peer), f"{result.speedup:.2f}")
        self._print((case, *times, f"{target:g}" if target else "", "" if met else "MISSED"))
        if recorded or not met:
            Row(self.interface, case, self.peer, self.threads, result.speedup, target or 0).record()

    @staticmethod
    def _print(cells: Sequence[str]) -> None:
        print((f"{cells[0]:<44}" + "".join(f"{c:>10}" for c in cells[1:])).rstrip(), flush=True)
