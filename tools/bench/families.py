# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Each family of operators beside ONNX Runtime, on a small and a large input."""

import argparse
import ctypes
import importlib
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from family import Case
from paired import Paired, Table, compare, mean_of
from runner import Sluice, aligned
from timers import Ort, best_round

LEAST = 0.8
ROUND = 0.01  # seconds
# For this long after its turn, ONNX Runtime's threads spin on the cores that Sluice needs.
PEER_SPINS = 0.07


def race(case: Case, ort: Ort, threads: int, rounds: int) -> Paired:
    model = case.model()
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(model, file.name)
        sluice = Sluice(Path(file.name), case.feeds, threads)
        sluice()
    got = sluice.outputs()
    want = [aligned(np.zeros_like(array)) for array in got]
    peer = ort.timer(model, sluice.inputs, want)
    if peer(1) < 0:
        sys.exit(f"{case.title}: ONNX Runtime fails, or gives other shapes")
    for array, wanted in zip(got, want, strict=True):
        np.testing.assert_allclose(array, wanted, 1e-3, case.atol, err_msg=case.title)
    # Where a buffer lies can change the speed of a copy by half, so both write to the same ones.
    if sluice.bound:
        peer = ort.timer(model, sluice.inputs, sluice.bound)

    def ours(repeats: int) -> float:
        call = (sluice.session, sluice.graph, sluice.given, sluice.results)
        allocated = ctypes.c_size_t(0 if sluice.bound else len(got))
        timer = ort.timers.sluice_time_session
        return float(timer(*call, allocated, sluice.allocator, ctypes.c_long(repeats)))

    seconds = ROUND + PEER_SPINS * (threads > 1)
    return compare(partial(best_round, ours, seconds), partial(best_round, peer, ROUND), rounds)


def chosen(patterns: Sequence[str]) -> Iterator[tuple[str, Case]]:
    for file in sorted(Path(__file__).parent.glob("families_*.py")):
        for size in ("small", "large"):
            for case in importlib.import_module(file.stem).cases(size == "large"):
                name = f"{case.title}, {size}"
                if any(fnmatch(name, pattern) for pattern in patterns):
                    yield name, case


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="patterns of the cases to time, such as 'Pad*'")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    build = Path(os.environ.get("SLUICE_BUILD", "build")).resolve()
    timers = ctypes.CDLL(str(build / "bench/timers.so"))
    timers.sluice_time_session.restype = ctypes.c_double
    missed = []
    for threads in args.threads:
        ort, table, results = Ort(timers, threads), Table("graph API", threads), []
        for name, case in chosen(args.names or ["*"]):
            results.append(race(case, ort, threads, args.rounds))
            table.add(name, results[-1], LEAST if threads == 1 else None, recorded=False)
        if results:
            table.add(f"{len(results)} one-node models: geometric mean", mean_of(results))
        missed += table.missed
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
