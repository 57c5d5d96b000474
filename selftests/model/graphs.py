# SPDX-License-Identifier: GPL-2.0-only
"""Rewrites and products against ONNX Runtime, and evaluation against runs."""

import resource
import sys
from functools import partial
from pathlib import Path

import numpy as np
import onnx

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tools/bench"))
import zoo
from differential import F16, F32, Known, differential
from tap import main, refused, sluice_json
from whole_graphs import agrees, noise, parse


def test_what_follows_a_product_is_folded_into_it():
    text = """g (float[1, 5, 9, 9] x) => (float[] y) {
        c = Conv<pads = [%d, 0, 0, 0]>(x, w)
        n = BatchNormalization(c, scale, shift, shift, scale)
        r = Relu(n)
        f = Flatten(r)
        y = Gemm<transB = 1, alpha = 0.5>(f, v, bias)
    }"""
    weights = {"w": noise(6, 5, 2, 2), "scale": 1 + noise(6) ** 2, "shift": noise(6)}
    for pad, made, wanted in (
        (0, 6, {"DirectConv", "DirectDense"}),
        (9, 99, {"Conv", "Relu", "Dense"}),  # oneDNN's own Relu would lose a NaN
    ):
        weights |= {"v": noise(made, 48 * (8 + pad)) / 9, "bias": noise(made)}
        steps = agrees(text % pad, weights, x=noise(1, 5, 9, 9))[1]
        assert steps - {"Copy"} == wanted, steps


def test_a_product_that_is_used_twice_stays_as_it_is():
    text = """g (float[4, 4] x) => (float[] y, float[] z, float[] by_row) {
        y = MatMul(x, w)
        z = Add(y, b)
        again = MatMul(z, w)
        by_row = Mul(again, column)
    }"""
    agrees(text, {"w": noise(4, 4), "b": noise(4), "column": noise(4, 1)}, x=noise(4, 4))


def test_idioms():
    text = """g (float[7, 7] x) => (float[] y) {
        mean = ReduceMean<axes = [%d]>(x)
        centred = Sub(x, mean)
        square = Pow(centred, two)
        variance = ReduceMean<axes = [-1]>(square)
        safe = Add(variance, tiny)
        deviation = Sqrt(safe)
        unit = Div(centred, deviation)
        scaled = Mul(unit, gain)
        n = Add(scaled, gain)
        narrow = Div(n, root)
        e = Erf(narrow)
        gate = Add(e, one)
        both = Mul(n, gate)
        y = Mul(both, half)
    }"""
    numbers = {"two": 2, "tiny": 0.01, "one": 1, "half": 0.5}
    for axis, root in (-1, 2**0.5), (0, 1.41):
        weights = {name: F32.type(x) for name, x in {**numbers, "root": root}.items()}
        steps = agrees(text % axis, {**weights, "gain": noise(7)}, x=noise(7, 7))[1]
        assert ("LayerNormalization" in steps) == ("Gelu" in steps) == (axis == -1)


@differential
def test_conv(c):
    for _ in range(70):
        rank, pick = c.random.choice([1, 2, 2, 2, 3]), c.random.choice
        groups, dtype = pick([1, 1, 1, 2, 3, 24]), pick([F32] * 5 + [F16])
        each, made = (pick([1, 2, 5]) if groups > 3 else pick([1, 3, 16, 40, 130]) for _ in "io")
        kernel = [pick([1, 3, 3, 4])] * rank if pick([0, 1, 1]) else [pick([1, 2, 5])] * rank
        plain = pick([0, 1])
        strides, dilations = ([1 if plain else pick([1, 2, 3]) for _ in kernel] for _ in "sd")
        pads = [pick([0, 1, 1, 2, 9][: 4 if plain else 5]) for _ in 2 * kernel]
        sizes = [
            k * d + pick([0, 3, 11, 50 // rank]) for k, d in zip(kernel, dilations, strict=True)
        ]
        if pick([0, 0, 0, 1]):
            sizes[-1] = kernel[-1] = strides[-1] = dilations[-1] = 1
            pads[rank - 1] = pads[-1] = 0
        x = c.tensor(dtype, (pick([1, 1, 2]), groups * each, *sizes), -1, 1)
        scale = (each * np.prod(kernel)) ** -0.5
        w = c.tensor(dtype, (groups * made, each, *kernel), -scale, scale)
        bias = pick([None, c.maybe_known(c.tensor(dtype, (groups * made,)))])
        inputs = [x, pick([Known(w), Known(w), w])] + ([] if bias is None else [bias])
        c.add("Conv", inputs, group=groups, strides=strides, dilations=dilations, pads=pads)


@differential
def test_conv_methods(c):
    for _ in range(40):
        pick = c.random.choice
        groups, kernel, stride = pick([(1, 3, 1), (1, 3, 1), (1, 1, 2), (3, 1, 1), (2, 1, 3)])
        each, made = (pick([8, 13, 34, 100, 270]) for _ in "io")
        sizes = [pick([9, 12, 23, 4000 // max(each, made, 40)]) for _ in "hw"]
        x = c.tensor(F32, (pick([1, 2]), groups * each, *sizes), -1, 1)
        scale = each**-0.5 / kernel
        w = c.tensor(F32, (groups * made, each, kernel, kernel), -scale, scale)
        inputs = [x, Known(w), Known(c.tensor(F32, (groups * made,)))][: pick([2, 3])]
        pads = [pick([0, 1, 1, 5]) * (kernel > 1) for _ in range(4)]
        c.add("Conv", inputs, group=groups, strides=[stride, stride], pads=pads)


@differential
def test_products(c):
    for _ in range(80):
        pick, dtype = c.random.choice, c.random.choice([F32] * 5 + [F16])
        m, k, n = (pick([0, 1, 1, 2, 7, 33, 130, 300, 400, 512]) for _ in "mkn")
        batch = pick([(), (), (3,), (2, 1, 2)])
        left = pick([(*batch, m, k), (*batch, m, k), (k,)])
        right = pick([(k, n), (k, n), (*c.broadcastable(batch), k, n), (k,)])
        a, b = c.tensor(dtype, left, -1, 1), c.tensor(dtype, right, -0.1, 0.1)
        c.add(
            "MatMul",
            [a, c.maybe_known(b)],
            want=[np.asarray(a.astype(F32) @ b.astype(F32)).astype(dtype)],
        )
        if m * k * n:
            flip = {"transA": pick([0, 1]), "transB": pick([0, 1])}
            a = c.tensor(dtype, (k, m) if flip["transA"] else (m, k), -1, 1)
            b = c.tensor(dtype, (n, k) if flip["transB"] else (k, n), -0.1, 0.1)
            bias = c.maybe_known(c.tensor(dtype, c.broadcastable((m, n)), -1, 1))
            c.add(
                "Gemm",
                [a, c.maybe_known(b), bias],
                alpha=pick([1.0, 0.5]),
                beta=pick([1.0, 2.0]),
                **flip,
            )


def test_slices_that_span_much_make_few_steps():
    text = """<ir_version: 9, opset_import: ["": 17]> g (float[65536, 65536, 16] x) => (float[] y) {
        t = Softmax<axis = 2>(x)
        u = Transpose<perm = [1, 0, 2]>(t)
        v = Softmax<axis = 2>(u)
        y = ReduceMax<axes = [2]>(v)
    }"""
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    cap = partial(resource.setrlimit, resource.RLIMIT_DATA, (256 << 20, 256 << 20))
    assert not sluice_json("eval", "model.onnx", status=1, preexec_fn=cap, timeout=60)["fits"]


def test_a_huge_model_is_evaluated_without_reading_it():
    zoo.hollow(Path("model.onnx"), side=16384, layers=100)
    report = sluice_json("eval", "model.onnx", "--threads=2")
    assert 100 << 30 <= report["weight_bytes"] + report["streamed_bytes"] < 101 << 30
    assert report["minimum_bytes"] < 100 << 20


def test_sizes_do_not_wrap():
    outputs = ", ".join(f"double[] y{i}" for i in range(8192))
    nodes = " ".join(f"y{i} = Neg(wide)" for i in range(8192))
    text = f"g (double[1] x) => ({outputs}) {{ wide = Expand(x, size) {nodes} }}"
    onnx.save(parse(text, {"size": [2**48]}), "model.onnx")
    refused("add up to over", "eval", "model.onnx")


def test_what_is_too_long_to_fold_is_run():
    chain = " ".join(f"t{i + 1} = Neg(t{i})" for i in range(300))
    text = f"""g (float[N] x) => (float[] y) {{
        size = Shape(x) t0 = ConstantOfShape(size) {chain} y = ReduceMax(t300)
    }}"""
    assert "ReduceMax" in agrees(text, x=noise(65536))[1]


main(globals())
