# SPDX-License-Identifier: GPL-2.0-only
"""Usage: seeds.py TARGET FOLDER: writes the files from which a fuzz target starts."""

import importlib
import io
import itertools
import struct
import sys
from collections import Counter
from pathlib import Path

import numpy as np

SELFTESTS = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(SELFTESTS), str(SELFTESTS / "model")]

SEEDS_PER_OPERATOR = 3
MAX_SEED_BYTES = 4096
HEAD = '<ir_version: 9, opset_import: ["": 17, "local": 1]>'
# These come first, and short.sh picks among them by number.
GRAPHS = [
    """g (bool c, float[2, 3] x) => (float[] y) {
        y = If(c) <then_branch = a () => (float[] r) { r = Concat<axis = 0>(x, x) },
                   else_branch = b () => (float[] r) { r = Relu(x) }> }""",
    """g (float[N, 4] x) => (float[] last, float[] all) <int64 n = {3}, bool yes = {1}> {
        last, all = Loop(n, yes, x) <body = b (int64 i, bool on, float[] s)
                => (bool go, float[] next, float[] row) {
            go = Less(i, n) next = Concat<axis = 0>(s, x) row = Tanh(x) }> }""",
    """g (float[3] s, float[3, T] a) => (float[] last, float[] all) {
        last, all = Scan(s, a) <num_scan_inputs = 1, scan_input_axes = [-1],
            scan_input_directions = [1], scan_output_axes = [1], scan_output_directions = [1],
            body = b (float[3] t, float[3] p) => (float[3] next, float[3] out) {
                next = Add(t, p) out = Mul(next, p) }> }""",
    """g (float[N] x) => (float[] y) {
        where = NonZero(x) taken = Gather(x, where) s = Shape(taken) y = Expand(taken, s) }""",
    """g (float[2, 2] x) => (float[] y) { t = local.F<slope = 0.5>(x) y = local.F<slope = 2.0>(t) }
        <domain: "local", opset_import: ["": 17]>
        F <slope> (a) => (b) { m = MatMul(a, a) b = LeakyRelu<alpha: float = @slope>(m) }""",
    """g (float[1, 2, 5, 5] x) => (float[] y) <float[2, 2, 1, 1] w = {1, 2, 3, 4},
            float[2] b = {1, 2}> {
        c = Conv(x, w, b) n = BatchNormalization(c, b, b, b, b) s = Add(n, x) r = Relu(s)
        p = MaxPool<kernel_shape = [2, 2]>(r) f = Flatten(p) y = Softmax(f) }""",
    """g (float[1, 8, 9, 8] x, float[16, 8, 3, 3] w, float[16, 1, 3, 3] v) => (float[] y) {
        c = Conv<pads = [1, 1, 1, 1]>(x, w) r = Relu(c)
        y = Conv<group = 16, pads = [1, 0, 2, 1], strides = [2, 1], dilations = [1, 2]>(r, v) }""",
    """g (float[1, 32, 70] x, float[32, 32, 3] w, float[8, 16, 2] v) => (float[] y) {
        c = Conv<pads = [1, 2]>(x, w) y = Conv<group = 2, pads = [3, 1], strides = [2]>(c, v) }""",
    """g (float[3, 40] x, float[40] z) => (float[] y) <float a = {2}> {
        p = Mul(x, a) q = Sub(z, p) r = Relu(q) s = Div(r, x) y = Neg(s) }""",
    """g (float[1, 4, 10, 10] x) => (float[] y) <float a = {1}, int64[4] f = {3, 4, 1, 1},
            int64[2] m = {570, 120}> {
        w = Expand(a, f) c = Conv<pads = [9, 0, 0, 0]>(x, w)
        v = Expand(a, m) r = Flatten(c) y = MatMul(r, v) }""",
]


def onnx_seeds():
    """Control flow, and a few of the cases that the operators' tests make for each operator."""
    import tap
    from differential import OPSET, Builder, Cases
    from onnx import parser

    tap.main = lambda tests: None
    seeds, taken = [], Counter()

    class Collector(Cases):
        def shape(self, rank=None, least_rank=0, empty=True, large=0):
            return super().shape(rank, least_rank, empty, 0)

        def add(self, op, inputs, outputs=1, opset=OPSET, want=None, tolerance=None, **attrs):
            if taken[op] == SEEDS_PER_OPERATOR:
                return
            builder = Builder()
            names = builder.node(op, [builder.value(x) for x in inputs], outputs, **attrs)
            seed = builder.model(names, opset).SerializeToString()
            if len(seed) <= MAX_SEED_BYTES:
                seeds.append(seed)
                taken[op] += 1

        def refuse(self, *args, **attrs):
            pass

        _write = refuse

    for path in sorted(SELFTESTS.glob("model/*.py")):
        if "@differential" in path.read_text():
            for name, test in vars(importlib.import_module(path.stem)).items():
                if name.startswith("test_") and hasattr(test, "__wrapped__"):
                    test.__wrapped__(Collector(name))
    return [parser.parse_model(HEAD + text).SerializeToString() for text in GRAPHS] + seeds


def npy_seeds():
    types, shapes = ("<f4", ">i8", "?", ">f2"), ((), (0,), (2, 3, 2))
    for dtype, shape, order, version in itertools.product(types, shapes, "CF", (1, 2, 3)):
        file = io.BytesIO()
        np.lib.format.write_array(file, np.ones(shape, dtype, order), (version, 0))
        yield file.getvalue()


def sdma_seeds():
    """Two copies through a window, and a fill, in the layout that sdma.c reads."""

    def desc(op, slicing, source, target):
        sides = (
            struct.pack("<3QI2H", at, 0, 0, window, slot, 0)
            for slot, at, window in (source, target)
        )
        return struct.pack("<2BHI5Q", op, 0, not slicing[0], 0, *slicing) + b"".join(sides)

    for window, rows, own, huge in itertools.product((0, 1, 2), (0, 3), (0, 1), (0, 1)):
        slicing = 5, 16, 7, rows, 0
        given, stage = slicing if own else (0,) * 5, (1, 0, window)
        yield (
            struct.pack("<8B16Q", 3, 20, 1, huge, 0, 0, 1, 1, 0, 1024, 0, 2048, 0, 0, *slicing * 2)
            + desc(0, given, (0, 0, 0), stage)
            + desc(0, given, stage, (2, 0, 0))
            + desc(1, given, (0, 0, 0), (2, 512, 0))
            + struct.pack("<2I", 0, 1)
        )


if __name__ == "__main__":
    target, folder = sys.argv[1], Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(globals()[f"{target}_seeds"]()):
        (folder / f"seed-{number:04}").write_bytes(seed)
