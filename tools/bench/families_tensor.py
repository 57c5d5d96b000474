# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The cases of families.py that work element by element, reduce, move or index."""

from collections.abc import Iterator

import numpy as np
from family import Case, Known, indices, ints, uniform

FUNCTIONS = """
Abs Sign Round Reciprocal Sqrt Exp Log Erf Sin Tan Asin Atan Sinh Tanh Atanh IsNaN Relu Sigmoid
LeakyRelu Elu Selu Celu HardSigmoid HardSwish Softplus Softsign Mish Gelu Shrink
"""
REDUCTIONS = "Sum Mean Max Prod L1 L2 SumSquare LogSumExp"


def elementwise(n: int) -> Iterator[Case]:
    x, y, row = uniform(n, n), uniform(n, n, low=0.1, high=0.9), uniform(n)
    whole, mask = indices(n, n, below=999, dtype=np.int32) + 1, x > 0
    for op in FUNCTIONS.split():
        yield Case(op, [y if op in ("Sqrt", "Log", "Asin", "Atanh") else x])
    for op in ("Exp", "Log", "Sin", "Tanh"):
        yield Case(f"{op}, f64", [y.astype(np.float64)])
    for op in ("Add", "Div", "Pow", "Max", "Less"):
        yield Case(op, [y, x])
    yield Case("Mul, by a row", [x, Known(row)])
    yield Case("Mul, by a column", [x, uniform(n, 1)])
    yield Case("Mul, f16", [x.astype(np.float16), y.astype(np.float16)])
    yield Case("Pow, square root", [y, Known(np.array(0.5, np.float32))])
    yield Case("PRelu", [x, Known(row)])
    yield Case("Mod, f32", [x, y], fmod=1)
    for op in ("Div", "Mod", "BitwiseAnd", "Equal"):
        yield Case(f"{op}, i32", [whole, whole.T // 9 + 1])
    yield Case("BitShift", [whole.astype(np.uint32), Known(np.array(3, "u4"))], direction="LEFT")
    yield Case("And", [mask, y > 0.5])
    yield Case("Where", [mask, x, y])
    yield Case("Clip", [x, np.array(0, np.float32), np.array(1, np.float32)])
    yield Case("Sum, of 3", [x, y, -x])
    yield Case("Cast, to f16", [x], to=10)
    yield Case("Cast, to i64", [x], to=7)


def reductions(n: int) -> Iterator[Case]:
    x, image = uniform(n, n), uniform(1, 21, n // 4, n // 2)
    for name in REDUCTIONS.split():
        yield Case(f"Reduce{name}, rows", [x / 99 + (name == "Prod"), ints(1)], atol=1e-3)
    for name in ("Sum", "Max", "LogSumExp"):
        yield Case(f"Reduce{name}, columns", [x, ints(0)], atol=1e-3)
        yield Case(f"Reduce{name}, all", [x], atol=0.1)
    yield Case("ReduceSum, rows of 4", [x.reshape(-1, 4), ints(1)])
    yield Case("ReduceSum, i64", [indices(n, n, below=9), ints(1)])
    for op in ("ArgMax", "LogSoftmax", "Hardmax"):
        yield Case(f"{op}, rows", [x], axis=1)
        yield Case(f"{op}, channels", [image], axis=1)
    yield Case("ArgMax, rows of 4", [x.reshape(-1, 4)], axis=1)
    yield Case("ArgMin, i64", [indices(n, n, below=999)], axis=1)
    yield Case("Softmax, f64", [x.astype(np.float64)])
    yield Case("CumSum, rows", [x, Known(np.array(1))])
    yield Case("CumSum, columns", [x, Known(np.array(0))])
    for k in (1, 5, n // 4):
        yield Case(f"TopK, {k} of {n}", [x, ints(k)], 2)
    yield Case("TopK, 2 of 8", [x.reshape(-1, 8), ints(2)], 2)
    yield Case("TopK, one row", [x.ravel(), ints(n // 4)], 2)
    yield Case("NonZero", [x > 0])
    yield Case("NonZero, sparse", [x > 1.96])
    yield Case("Compress", [x, uniform(n * n) > 0])
    yield Case("Unique", [indices(n * n // 16, below=n)], 4)
    heads = uniform(4, n // 4, 64)
    yield Case("Einsum, product", [heads, -heads], equation="hid,hjd->hij")
    yield Case("Einsum, dot", [x, -x], equation="ij,ij->i", atol=1e-2)
    yield Case("Einsum, outer", [x[0], x[1]], equation="i,j->ij")


def movement(n: int) -> Iterator[Case]:
    x, image = uniform(n, n), uniform(1, 16, n // 4, n // 4)
    yield Case("Expand, a row", [x[0], ints(n, n)])
    yield Case("Expand, a column", [uniform(n, 1), ints(n, n)])
    yield Case("Tile", [uniform(n // 4, n // 4), ints(4, 4)])
    yield Case("Split", [x], 4, axis=1, num_outputs=4)
    yield Case("Concat", [x, -x], axis=1)
    yield Case("Slice", [x, ints(1, 1), ints(-1, -1)])
    yield Case("Slice, by twos", [x, ints(0), ints(n), ints(1), ints(2)])
    for mode in ("constant", "reflect", "edge", "wrap"):
        yield Case(f"Pad, {mode}", [image, ints(0, 0, 1, 1, 0, 0, 1, 1)], mode=mode)
    yield Case("DepthToSpace", [image], blocksize=2)
    yield Case("SpaceToDepth", [image], blocksize=2)
    yield Case("Trilu", [x])
    yield Case("ReverseSequence", [uniform(n, 4, n // 4), np.array([n, 1, n // 2, n])])
    yield Case("Range", [np.array(v) for v in (0, n * n, 1)])
    yield Case("ConstantOfShape", [np.array([n, n])])
    yield Case("EyeLike", [x])
    yield Case("OneHot", [indices(n, below=n), ints(n), Known(np.array([0, 1], np.float32))])


def indexing(n: int) -> Iterator[Case]:
    x, some, all_ = uniform(n, n), indices(n, below=n), indices(n, n, below=n)
    yield Case("Gather, rows", [x, some])
    yield Case("Gather, columns", [x, some], axis=1)
    yield Case("GatherElements", [x, all_], axis=1)
    yield Case("GatherND, rows", [x, some[:, None]])
    yield Case("GatherND, elements", [x, all_.reshape(-1, 2)])
    yield Case("ScatterElements", [x, all_, -x], axis=1)
    yield Case("ScatterElements, add", [x, all_, -x], axis=1, reduction="add")
    # On several threads, ONNX Runtime's updates of one row race.
    each_once = np.argsort(some)[:, None]
    yield Case("ScatterND, rows", [x, each_once, -x])
    yield Case("ScatterND, add", [x, each_once, -x], reduction="add")
    cache = uniform(1, 16, n, n // 16)
    yield Case("TensorScatter", [cache, -cache[:, :, :1], np.array([3])], opset=24)


def cases(large: bool) -> Iterator[Case]:
    for family in (elementwise, reductions, movement, indexing):
        yield from family(1024 if large else 16)
