# SPDX-License-Identifier: GPL-2.0-only
"""Elementwise operators against ONNX Runtime."""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from differential import (
    BF16,
    BOOL,
    EXACT,
    F16,
    F32,
    F64,
    FLOATS,
    I32,
    I64,
    INTEGERS,
    NUMBERS,
    SIGNED,
    TYPES,
    U8,
    Known,
    differential,
    type_code,
)
from tap import main

SPECIAL = np.array([0, -0.0, np.inf, -np.inf, np.nan, 1, -1, 0.5, 1.5, 2.5, -2.5, 100, -100], F32)

FUNCTIONS = """
Abs Neg Sign Floor Ceil Round Reciprocal Sqrt Exp Log Erf Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh
Asinh Acosh Atanh Relu Sigmoid IsNaN IsInf
"""

ACTIVATIONS = {
    "Swish": ["alpha"],
    "LeakyRelu": ["alpha"],
    "ThresholdedRelu": ["alpha"],
    "Elu": ["alpha"],
    "Celu": ["alpha"],
    "Selu": ["alpha", "gamma"],
    "HardSigmoid": ["alpha", "beta"],
    "Shrink": ["bias", "lambd"],
    "HardSwish": [],
    "Softplus": [],
    "Softsign": [],
    "Mish": [],
    "Gelu": [],
}


def pair(c, dtype, **limits):
    shape = c.shape()
    shapes = [shape, c.broadcastable(shape)]
    c.random.shuffle(shapes)
    return [c.tensor(dtype, s, **limits) for s in shapes]


def limits_of(dtype):
    return np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 1, 7], dtype)


@differential
def test_functions(c):
    for op in FUNCTIONS.split():
        for dtype in FLOATS:
            x = c.tensor(dtype, c.shape())
            if op == "Erf" and dtype == F64:
                c.add(op, [x], want="reference")
            else:
                c.add(op, [x])
        c.add(op, [SPECIAL], want="reference")
    for op in ("Expm1", "Log1p"):
        for dtype in FLOATS:
            c.add(op, [c.tensor(dtype, c.shape(), -0.9)], opset=29)
        c.add(op, [np.array([1e-8, -1e-20], F32)], opset=29, tolerance=(1e-6, 0))
    for op, types in (("Abs", INTEGERS), ("Sign", INTEGERS), ("Neg", SIGNED), ("Relu", SIGNED)):
        for dtype in types:
            c.add(op, [c.tensor(dtype, c.shape())])


@differential
def test_activations(c):
    for op, names in ACTIVATIONS.items():
        for dtype in FLOATS:
            attrs = {n: c.random.uniform(0.1, 2) for n in names if c.random.random() < 0.7}
            opset = 28 if op == "Celu" and dtype == F64 else 24
            c.add(op, [c.tensor(dtype, c.shape(), -9, 9)], opset=opset, **attrs)
        c.add(op, [np.array([-1e4, -100, -30, 0, 30, 100, 1e4], F32)], opset=24)
    tiny = -np.logspace(-20, 0, 200, dtype=F32)
    c.add("Elu", [tiny], want=[np.expm1(tiny)], tolerance=(5e-6, 0))
    c.add("Gelu", [c.tensor(F32, (3, 50))], approximate="tanh")
    c.add("Shrink", [c.tensor(I32, (40,), -9, 9)], bias=2.0, lambd=3.0)
    for dtype in FLOATS:
        x = c.tensor(dtype, (2, *c.shape()))
        c.add("SwiGLU", [x[0], x[1]], opset=28, alpha=0.5)
        c.add("GeGLU", [x[0], x[1]], opset=29, approximate=c.random.choice(["none", "tanh"]))
        shape = c.shape()
        c.add("PRelu", [c.tensor(dtype, shape), c.tensor(dtype, c.broadcastable(shape))])
    c.add("PRelu", [c.tensor(I32, (4, 40)), c.tensor(I32, (40,))])


@differential
def test_arithmetic(c):
    for dtype in NUMBERS:
        for op in ("Add", "Sub", "Mul"):
            c.add(op, pair(c, dtype, low=-100, high=100))
        for op, attrs in (("Div", {}), ("Mod", {"fmod": 1}), ("Mod", {})):
            a, b = pair(c, dtype, low=-100, high=100)
            opset = 28 if op == "Mod" and not attrs and dtype in FLOATS else 23
            c.add(op, [a, np.where(b == 0, 3, b).astype(dtype)], opset=opset, **attrs)
    wide = c.tensor(F32, (2, 999)) * np.exp2(c.tensor(F32, (2, 999), -20, 20))
    for x, y in (wide, (SPECIAL, SPECIAL[:, None])):
        with np.errstate(invalid="ignore"):
            c.add("Mod", [x, y], want=[np.fmod(x, y)], tolerance=EXACT, fmod=1)
            c.add("Mod", [x, y], want=[np.mod(x, y)], tolerance=EXACT, opset=28)
    for dtype in INTEGERS:
        x, y = c.tensor(dtype, (2, 999), -(2**64), 2**64) >> c.tensor(dtype, (2, 999), 0, 30)
        for op in ("Div", "Mod"):
            c.add(op, [x, y | 2])
    c.add("Pow", [SPECIAL, np.array(0.5, F32)])
    for base in (F32, F64, F16, I32, I64):
        for exponent in (F32, F64, I32, I64):
            shape = c.shape()
            y = c.tensor(I32, c.broadcastable(shape), 0, 4).astype(exponent)
            c.add("Pow", [c.tensor(base, shape), c.maybe_known(y)])
    c.add("Pow", [c.tensor(F32, (99,), 0, 9), c.tensor(F32, (99,))])
    c.add("Pow", [np.array([3], I64), np.array([39], U8)], want=[np.array([3**39])])


@differential
def test_integers_never_trap(c):
    for dtype in INTEGERS:
        x, zero = limits_of(dtype), np.zeros(5, dtype)
        for op, attrs in (("Div", {}), ("Mod", {}), ("Mod", {"fmod": 1})):
            c.add(op, [x, zero], want=[zero], **attrs)
            if dtype in SIGNED:
                c.add(op, [x, zero - 1], want=[-x if op == "Div" else zero], **attrs)
        for op, want in (("Add", x + x), ("Mul", x * x), ("Abs", abs(x))):
            c.add(op, [x] if op == "Abs" else [x, x], want=[want])
    x = np.array([2, 1, -1, 0], I32)
    c.add("Pow", [x, np.array(-3, I32)], want=[np.array([0, 1, -1, 0], I32)])


@differential
def test_comparison_and_choice(c):
    for dtype in NUMBERS:
        for op in ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"):
            c.add(op, [np.round(x).astype(dtype) for x in pair(c, dtype)])
        for op in ["Max", "Min"] + ["Sum", "Mean"] * (dtype in FLOATS):
            shape = c.shape()
            count = c.random.randint(1, 4)
            c.add(op, [c.tensor(dtype, c.broadcastable(shape)) for _ in range(count)])
        for _ in range(3):
            low, high = (c.maybe_known(c.tensor(dtype, ())) for _ in range(2))
            bounds = c.random.choice([[low, high], [low, high], [None, high], [low], []])
            c.add("Clip", [c.tensor(dtype, c.shape(), -9, 9), *bounds])
    for dtype in TYPES:
        a, b = pair(c, dtype)
        c.add("Where", [c.tensor(BOOL, c.broadcastable(np.broadcast(a, b).shape)), a, b])
    for op in ("Max", "Min", "Less", "GreaterOrEqual", "Equal"):
        c.add(op, [SPECIAL, SPECIAL[:, None]], want="reference")
    c.add("Clip", [SPECIAL], opset=7, min=-1.0, max=2.0)
    c.refuse("min is 2; it must be a scalar", "Clip", [SPECIAL, Known(SPECIAL[:2])])
    c.refuse("input 2 is f64", "Where", [np.array(True), SPECIAL, SPECIAL.astype(F64)])


@differential
def test_logic_and_bits(c):
    for op in ("And", "Or", "Xor", "Equal") * 2:
        c.add(op, pair(c, BOOL))
    c.add("Not", [c.tensor(BOOL, (3, 70))])
    for dtype in INTEGERS:
        for op in ("BitwiseAnd", "BitwiseOr", "BitwiseXor"):
            c.add(op, pair(c, dtype, low=-(2**64), high=2**64))
        c.add("BitwiseNot", [c.tensor(dtype, c.shape())])
        shifts = np.arange(-2, 67).astype(dtype)[:, None]
        for direction in ("LEFT", "RIGHT"):
            c.add("BitShift", [limits_of(dtype), shifts], opset=28, direction=direction)
    c.refuse("direction is 'UP'", "BitShift", pair(c, U8), direction="UP")


@differential
def test_casts(c):
    for source in TYPES:
        for target in TYPES:
            x = c.tensor(source, c.shape(large=0.02), -100 * (target.kind != "u"), 100)
            want = [x.astype(F64).astype(target)]
            tolerance = None if source == F64 and target in (F16, BF16) else EXACT
            if c.random.random() < 0.7:
                c.add("Cast", [x], want=want, tolerance=tolerance, to=type_code(target))
            else:
                c.add("CastLike", [x, np.zeros(1, target)], want=want, tolerance=tolerance)
        x = c.tensor(source, c.shape())
        bits = np.dtype(f"u{source.itemsize}")
        c.add("BitCast", [x], opset=26, want=[x.view(bits)], to=type_code(bits))
    for source in F32, F64:
        x = np.array([-1.5, 300.7, 3e9, 1e19, -1e30, np.nan], source)
        for target, want in (
            ("u1", [255, 44, 0, 0, 0, 0]),
            ("i4", [-1, 300] + 4 * [-(2**31)]),
            ("u4", [2**32 - 1, 300, 3 * 10**9, 0, 0, 0]),
            ("u8", [2**64 - 1, 300, 3 * 10**9, int(x[3]), 2**63, 2**63]),
        ):
            c.add("Cast", [x], want=[np.array(want, target)], to=type_code(np.dtype(target)))
    c.refuse("differ in width", "BitCast", [SPECIAL], opset=26, to=type_code(I64))


@differential
def test_dropout(c):
    x = c.tensor(F32, (3, 5))
    c.add("Dropout", [x], opset=7, ratio=0.3)
    c.add("Dropout", [x, np.array(0.3, F32)], outputs=2)
    c.add("Dropout", [x, np.array(0, F32), np.array(True)], outputs=2)
    c.refuse("at random", "Dropout", [x, np.array(0.3, F32), np.array(True)])


main(globals())
