# SPDX-License-Identifier: GPL-2.0-only
"""Reductions, running totals, sorting and Einsum against ONNX Runtime."""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from differential import (
    BOOL,
    F16,
    F32,
    F64,
    FLOATS,
    I8,
    I32,
    I64,
    NUMBERS,
    TYPES,
    U8,
    U32,
    U64,
    differential,
    ints,
)
from tap import main

WORDS = [*FLOATS, I32, I64, U32, U64]
REDUCTIONS = {
    "Sum": WORDS,
    "Prod": WORDS,
    "Mean": WORDS,
    "L1": WORDS,
    "L2": WORDS,
    "SumSquare": [*FLOATS, I32, I64, U64],
    "Max": [*WORDS, I8, U8, BOOL],
    "Min": [*WORDS, I8, U8, BOOL],
    "LogSum": FLOATS,
    "LogSumExp": FLOATS,
}


def sum_tolerance(dtype):
    """The peer adds f32 in sequence."""
    return (1e-3, 1e-3) if dtype == F32 else None


@differential
def test_reductions(c):
    for name, types in REDUCTIONS.items():
        for dtype in types + [F32] * 10:
            shape = c.shape(empty=name in ("Sum", "Prod", "L1") or dtype == F32 and name != "Mean")
            axes = c.random.sample(range(len(shape)), c.random.randint(0, len(shape)))
            if 0 not in shape:
                axes = [a - len(shape) * c.random.randint(0, 1) for a in axes]
            x = c.tensor(dtype, shape, *{"LogSum": (0.1, 4), "Prod": (0.99, 1.01)}.get(name, ()))
            if name == "Prod" and dtype not in FLOATS:
                x = c.tensor(dtype, shape[:1], 1, 2)[(..., *[slice(20)] * bool(shape))]
                axes = []
            attrs = {"keepdims": c.random.randint(0, 1), "tolerance": sum_tolerance(dtype)}
            if dtype in FLOATS and c.random.random() < 0.3:
                c.add("Reduce" + name, [x], opset=11, axes=axes or None, **attrs)
            else:
                noop = c.random.randint(0, 1)
                c.add("Reduce" + name, [x, ints(*axes)], noop_with_empty_axes=noop, **attrs)
    x = c.tensor(F32, (70, 70))
    x[3, 69], x[69, 5], x[9], x[11, 11] = np.nan, np.nan, -np.inf, np.inf
    for axis in (0, 1):
        c.add("ReduceMax", [x, ints(axis)], want=[x.max(axis, keepdims=True)])
        c.add("ReduceMin", [x, ints(axis)], want=[x.min(axis, keepdims=True)])
    want = np.logaddexp.reduce(x[6:60] * 100, 1, keepdims=True)
    c.add("ReduceLogSumExp", [x[6:60] * 100, ints(1)], want=[want])
    tenths = np.full(1 << 20, 0.1, F32)
    c.add("ReduceMean", [tenths], want=[tenths[:1]], tolerance=(1e-5, 0))
    c.add("ReduceL2", [np.full(99, 300, F16)])
    c.refuse("named twice", "ReduceSum", [x, ints(1, -1)])


@differential
def test_long_reductions_to_few_values(c):
    forms = [((1 << 18,), [0]), ((3, 131, 2, 2016), [1, 3]), ((7, 520, 3, 80), [0, 1, 3])]
    forms += [((600, 450), [0]), ((2, 90, 1500), [0, 2])]
    for i, name in enumerate(REDUCTIONS):
        shape, axes = forms[i % len(forms)]
        x = c.tensor(F64, shape, *((0.999, 1.001) if name == "Prod" else (0.1, 4)))
        c.add("Reduce" + name, [x, ints(*axes)], keepdims=i % 2)
    x = c.tensor(F16, (520, 520), 100, 200)
    c.add("ReduceMean", [x], want=[x.astype(F64).mean(keepdims=True).astype(F16)])


@differential
def test_softmax(c):
    for op in ("Softmax", "LogSoftmax", "Hardmax"):
        for dtype in FLOATS * 2 + [F32] * 6:
            shape = c.shape(least_rank=1)
            x, axis = c.tensor(dtype, shape, -30, 30), c.random.choice([-1, c.axis(len(shape))])
            c.add(op, [x], opset=13 if dtype == F64 else c.random.choice([11, 13]), axis=axis)
    c.add("Softmax", [c.tensor(F64, (3, 4, 5))], opset=11)


@differential
def test_running_totals(c):
    for op, opset in (("CumSum", 14), ("CumProd", 26)):
        for dtype in WORDS * 2:
            shape = c.shape(least_rank=1, empty=op == "CumSum")
            x = c.tensor(dtype, shape, *((0.99, 1.01) if dtype in FLOATS else (1, 3)))
            axis = c.maybe_known(np.array(c.axis(len(shape)), c.random.choice([I32, I64])))
            attrs = {name: c.random.randint(0, 1) for name in ("exclusive", "reverse")}
            c.add(op, [x, axis], opset=opset, tolerance=sum_tolerance(dtype), **attrs)
    for dtype in FLOATS:
        shape = c.shape(least_rank=1)
        c.add("LogCumSumExp", [c.tensor(dtype, shape, -99, 99)], opset=29, axis=c.axis(len(shape)))
    x = np.array([-np.inf, -np.inf, 1, np.inf, np.inf, 2, np.nan, 3], F32)
    c.add("LogCumSumExp", [x], opset=29)


def with_ties(c, dtype, shape):
    spread = c.random.choice([3, 100, 30000])
    return np.round(c.tensor(dtype, shape, -spread, spread)).astype(dtype)


@differential
def test_extremes(c):
    for op in ("ArgMax", "ArgMin"):
        for dtype in NUMBERS + [F32] * 24:
            shape = c.shape(least_rank=1, empty=False, large=0.15)
            attrs = {name: c.random.randint(0, 1) for name in ("keepdims", "select_last_index")}
            c.add(op, [with_ties(c, dtype, shape)], axis=c.axis(len(shape)), **attrs)
        c.add(op, [np.zeros((0, 3), F32)], axis=1)
        c.refuse("axis 0 is empty", op, [np.zeros((0, 3), F32)])
    for dtype in NUMBERS * 3:
        shape = c.shape(least_rank=1, large=0.2)
        axis = c.random.choice([c.axis(len(shape)), int(np.argmax(shape))])
        k = c.random.randint(0, c.random.choice([shape[axis], min(shape[axis], 9)]))
        x, largest = with_ties(c, dtype, shape), c.random.randint(0, 1)
        order = np.argsort(x.astype(F64) * (1 - 2 * largest), axis, kind="stable")
        order = np.take(order, np.arange(k), axis)
        want = None if dtype in (F32, I64) else [np.take_along_axis(x, order, axis), order]
        c.add("TopK", [x, ints(k)], 2, want=want, axis=axis, largest=largest)
    x = c.tensor(F32, (999,))
    x[[1, 500]] = np.nan
    for largest, order in enumerate((np.argsort(x), [1, 500, *np.argsort(-x)])):
        order = np.array(order[:4])
        c.add("TopK", [x, ints(4)], want=[x[order], order], largest=largest)
    c.add("TopK", [c.tensor(F32, (3, 9))], 2, opset=9, k=2)
    c.refuse("k is 4; it must be from 0 to 3", "TopK", [np.zeros(3, F32), ints(4)], 2)


def unique(x, axis, is_sorted):
    _, first, inverse, counts = np.unique(x.astype(F64) + 0, True, True, True, axis)
    order = np.arange(len(first)) if is_sorted else np.argsort(first)
    places = np.argsort(order)[inverse.ravel()]
    return [np.take(x, first[order], axis), first[order], places, counts[order]]


@differential
def test_selection(c):
    for dtype in TYPES * 2:
        x = c.tensor(I8, c.shape(least_rank=1), -1, 1).astype(dtype)
        c.add("NonZero", [x], want=None if dtype == F32 else [np.array(np.nonzero(x), I64)])
        shape = c.shape(least_rank=1)
        x, axis = c.tensor(dtype, shape), c.random.choice([None, c.axis(len(shape))])
        size = x.size if axis is None else shape[axis]
        mask = c.tensor(BOOL, c.random.choice([size, size // 2]))
        c.add("Compress", [x, mask], want=[np.compress(mask, x, axis)], axis=axis)
        x = with_ties(c, dtype, shape) if axis is None else c.tensor(I8, shape, 0, 1).astype(dtype)
        is_sorted = c.random.randint(0, 1)
        if x.size or axis is None:
            want = unique(x, axis, is_sorted)[: c.random.choice([1, 2, 3, 4, 4, 4])]
            c.add("Unique", [x], want=want, axis=axis, sorted=is_sorted)
    c.add("Unique", [with_ties(c, I64, (40, 9))], 4, sorted=0)
    c.add("NonZero", [np.array([-0.0, np.nan, 1], F32)])
    for value in (0, 3):
        c.add("NonZero", [np.array(value, F32)])
    c.add("Compress", [np.zeros((0, 3), F32), np.array([True, False, True])], axis=1)


EQUATIONS = """
ij,jk->ik ij,jk ij,kj->ki bij,bjk->bik bhid,bhjd->bhij bqhd,bkhd->bhqk i,i i,j ij->ji ij-> ij->j ii
ii->i iij,jk->ik iji->j ij,j ij,ij->i ij,ij->ij abc,cd,de->abe ab,ab,ab->b ab,cd->ac ...ij,...jk
...ii->...i i...,i...->... ...a,a...->a... aB,Bc ,i->i abcd,cdef->feab
"""


@differential
def test_einsum(c):
    for equation in EQUATIONS.split() * 3:
        sizes = {letter: c.random.choice([1, 2, 3, 5, 17]) for letter in equation}
        dots = c.shape(c.random.randint(0, 2), empty=False, large=0)
        dtype = c.random.choice([F32, F32, F32, F64, I32, I64])
        inputs = []
        for term in equation.split("->")[0].replace("...", ".").split(","):
            batch = tuple(c.random.choice([n, n, 1]) for n in dots)
            shape = [n for x in term for n in (batch if x == "." else [sizes[x]])]
            inputs.append(c.tensor(dtype, shape, -2, 2))
        want = [np.einsum(equation, *inputs)]
        c.add("Einsum", inputs, want=want, tolerance=sum_tolerance(dtype), equation=equation)
    x = c.tensor(F32, (3, 4))
    c.add("Einsum", [x, x.T], equation=" ij , jk -> ik ")
    c.add("Einsum", [x[:, :0], x.T[:0]], want=[np.zeros((3, 3), F32)], equation="ij,jk")
    for equation in ("ij,ij,ij", "ij", "ij,jk", "ij,ij->ii", "ij,ij->k", "i.j,ij", "ijk,ij"):
        c.refuse("does not describe these inputs", "Einsum", [x, x], equation=equation)


main(globals())
