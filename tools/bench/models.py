# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Whole models beside ONNX Runtime, or beside OpenVINO."""

import argparse
import importlib
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cases
from chart import bars
from paired import Paired, Round, Table, best_of, compare, mean_of
from runner import Feeds, Ort, Sluice, check_outputs

LEAST, MEAN = 0.95, 1.3
REFUSED_BY_OPENVINO = ("silero_vad_16k",)

# Never looked at while tuning.
UNTUNED: dict[str, Callable[[], cases.Case]] = {
    "bvlc_alexnet": partial(cases.image_model, "bvlc_alexnet"),
    "zfnet512, batch 3": partial(cases.image_model, "zfnet512", 3),
    "encoder, 4 x 512, 77 tokens": partial(cases.encoder, 4, 512, 8, 77),
}
GRAPHS = {
    "chain of 8, 16M f32": (partial(cases.chain, 8, 1 << 24), 6.0),
    "1,000 tiny nodes": (partial(cases.chain, 1000, 16), 3.0),
    "chain of 8, 16M f32, none joined": (partial(cases.chain, 8, 1 << 24, False), None),
    "1,000 tiny nodes, none joined": (partial(cases.chain, 1000, 16, False), 3.0),
}


def rested(call: Callable[[], object]) -> Round:
    """A round that starts once the other side's threads have stopped spinning."""
    one_round = best_of(call, least=2)

    def after_rest() -> float:
        time.sleep(0.03)
        return one_round()

    return after_rest


def openvino(path: Path, feeds: Feeds, threads: int) -> Callable[[], object]:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    module = importlib.import_module("openvino")
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    core = module.Core()
    model = core.read_model(path)
    model.reshape({name: list(array.shape) for name, array in feeds.items()})
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return partial(request.infer, dict(feeds), share_inputs=True, share_outputs=True)


def race(case: cases.Case, threads: int, args: argparse.Namespace) -> Paired:
    ours, ort = Sluice(*case, threads), Ort(*case, threads)
    check_outputs(ours, ort)
    peer = openvino(*case, threads) if args.peer == "OpenVINO" else ort
    return compare(rested(ours), rested(peer), args.rounds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="patterns of the cases to time")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--peer", choices=("ORT", "OpenVINO"), default="ORT")
    parser.add_argument("--chart", type=Path, help="write the speed-ups as SVG")
    args = parser.parse_args()
    judged = args.peer == "ORT"
    missed = []
    speedups: dict[str, dict[str, float]] = {}
    for threads in args.threads:
        table = Table("graph API", threads, args.peer)
        results = []
        for name, case in cases.chosen(cases.usual(), args.names):
            if not judged and name in REFUSED_BY_OPENVINO:
                print(f"{name}: OpenVINO cannot convert it")
                continue
            results.append(race(case, threads, args))
            table.add(name, results[-1], LEAST if judged else None)
            speedups.setdefault(name, {})[table.title] = results[-1].speedup
        if results:
            table.add("geometric mean", mean_of(results), MEAN if judged else None)
        for name, case in cases.chosen(UNTUNED, args.names):
            table.add(f"untuned: {name}", race(case, threads, args))
        for name, case in cases.chosen({n: c for n, (c, _) in GRAPHS.items()}, args.names):
            target = GRAPHS[name][1] if judged and threads == 1 else None
            table.add(name, race(case, threads, args), target)
        missed += table.missed
    if args.chart:
        args.chart.write_text(bars(speedups, f"Speed, as a multiple of {args.peer}'s"))
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
