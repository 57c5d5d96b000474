# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""InferenceSession.run() beside ONNX Runtime's, and beside the same model through the C API."""

import sys
from collections.abc import Callable
from functools import partial

import cases
import numpy as np
from models import rested
from paired import Paired, Table, best_of, compare
from runner import Sluice, ort_session

import sluice

# One call is too short for the clock.
CALLS = 200
PER_CALL, KEPT = 2.0, 0.95

MODELS: dict[str, Callable[[], cases.Case]] = {
    "minilm": cases.minilm,
    "squeezenet": partial(cases.image_model, "squeezenet"),
    "resnet50": partial(cases.image_model, "resnet50"),
}


def calls(case: cases.Case, names: list[str] | None = None) -> list[Callable[[], object]]:
    """Sluice's and ONNX Runtime's, on one thread, once they are seen to agree."""
    path, feeds = case
    sessions = sluice.InferenceSession(path, threads=1), ort_session(path, 1)
    ours, peer = (partial(session.run, names, feeds) for session in sessions)
    for got, wanted in zip(ours(), peer(), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-3, atol=1e-4)
    return [ours, peer]


def repeat(call: Callable[[], object]) -> None:
    for _ in range(CALLS):
        call()


def main() -> int:
    table = Table("Python", 1)
    case = cases.chain(1, 16)
    output = sluice.InferenceSession(case[0]).get_outputs()[0].name
    for title, names in ("all outputs", None), ("output by name", [output]):
        ours, peer = (best_of(partial(repeat, call)) for call in calls(case, names))
        result = compare(ours, peer)
        each = Paired(result.speedup, result.ours / CALLS, result.peer / CALLS)
        table.add(f"one node, 16 floats, {title}", each, PER_CALL)
    for name, make in MODELS.items():
        ours, peer = map(rested, calls(make()))
        table.add(name, compare(ours, peer))
    kept = Table("Python", 1, "C API")
    for name, make in MODELS.items():
        kept.add(name, compare(rested(calls(make())[0]), rested(Sluice(*make(), 1))), KEPT)
    return bool(table.missed or kept.missed)


if __name__ == "__main__":
    sys.exit(main())
