# SPDX-License-Identifier: GPL-2.0-only
"""The methods that the planner picks among, each against plain NumPy."""

import itertools
import os
import random
import sys
from pathlib import Path

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from differential import F32
from tap import main, refused, sluice, sluice_json
from whole_graphs import noise, parse, traced_operators, traced_steps

SETS = ("baseline", None)


def run(body, weights, *options, isa=None, **feeds):
    """The output y, and the operators that made it."""
    ports = ", ".join(f"float{list(a.shape)} {name}" for name, a in feeds.items())
    model = parse(f"g ({ports}) => (float[] y) {{ {body} }}", weights)
    model.opset_import.add(domain="sluice", version=1)
    onnx.save(model, "model.onnx")
    for name, array in feeds.items():
        np.save(name, array)
    inputs = [f"--input={name}.npy" for name in feeds]
    env = {**os.environ, "SLUICE_ISA": isa} if isa else None
    sluice("run", "model.onnx", *inputs, "--output=.", "--trace=trace.json", *options, env=env)
    return np.load("output_0.npy"), traced_operators()


def convolve(x, w, bias, group, strides, dilations, pads):
    """In f64."""
    rank = x.ndim - 2
    x = np.pad(x.astype(float), [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)])
    extents = [(k - 1) * d + 1 for k, d in zip(w.shape[2:], dilations, strict=True)]
    windows = sliding_window_view(x, extents, range(2, x.ndim))
    windows = windows[:, :, *(slice(None, None, step) for step in [*strides, *dilations])]
    axes = [1, *range(x.ndim, x.ndim + rank)], range(1, x.ndim)
    parts = zip(np.split(windows, group, 1), np.split(w, group), strict=True)
    return np.moveaxis(np.concatenate([np.tensordot(*p, axes) for p in parts], -1) + bias, -1, 1)


def check_conv(rng, method, group, each, made, kernel, sizes, most_pad=2, most_step=1):
    """Between two pointwise layers or alone, so with channels last or first."""
    attributes = {
        "group": group,
        "strides": [rng.randint(1, most_step) for _ in kernel],
        "dilations": [rng.randint(1, most_step) for _ in kernel],
        "pads": [rng.randint(0, most_pad) * (k > 1) for k in 2 * kernel],
    }
    x, bias = noise(rng.choice([1, 2]), group * each, *sizes), noise(group * made)
    w = noise(group * made, each, *kernel) / F32.type(np.sqrt(each * np.prod(kernel)))
    wanted = np.clip(convolve(x, w, bias, **attributes), -1, 1.5)
    listed = ", ".join(f"{name} = {value}" for name, value in attributes.items())
    body = f"c = Conv<{listed}>(t, w, bias) y = Clip(c, low, high)"
    if rng.choice([0, 1]):
        perm = [0, x.ndim - 1, *range(1, x.ndim - 1)]
        x, body = np.moveaxis(x, 1, -1).copy(), f"t = Transpose<perm = {perm}>(x) {body}"
    else:
        body = f"t = Identity(x) {body}"
    weights = {"w": w, "bias": bias, "low": F32.type(-1), "high": F32.type(1.5)}
    y, names = run(body, weights, f"--threads={rng.choice([1, 3])}", isa=rng.choice(SETS), x=x)
    assert method in names, (names, attributes, w.shape)
    np.testing.assert_allclose(y, wanted, atol=4e-5, err_msg=f"{attributes} {w.shape} {x.shape}")


def test_direct():
    rng = random.Random(1)
    for _ in range(40):
        rank, group = rng.choice([1, 2, 2, 3]), rng.choice([1, 1, 3])
        kernel = [rng.choice([1, 2, 4]) for _ in range(rank)]
        if rank == 1 or sorted(kernel)[-2] == 1:
            kernel = [min(k, 2) for k in kernel]
        sizes = [rng.choice([7, 8, 13, 300 // rank**3]) for _ in kernel]
        each, made = rng.choice([1, 3, 19, 70]), rng.choice([4, 8, 21, 34, 200])
        check_conv(rng, "DirectConv", group, each, made, kernel, sizes, 3, 2)


def test_depthwise():
    rng = random.Random(2)
    for _ in range(20):
        kernel = [rng.choice([1, 3, 5]) for _ in range(rng.choice([1, 2, 2]))]
        sizes = [rng.choice([9, 14, 60]) for _ in kernel]
        check_conv(rng, "Depthwise", rng.choice([16, 27, 40, 136]), 1, 1, kernel, sizes, 6, 2)


def test_winograd():
    rng = random.Random(3)
    for _ in range(10):
        each, made = (rng.choice([8, 35, 140]) for _ in "io")
        check_conv(rng, "Winograd", 1, each, made, [3, 3], [rng.choice([9, 14, 47]) for _ in "hw"])


def test_winograd_along_a_line():
    rng = random.Random(4)
    for taps in 3 * [3, 4, 5, 6, 7]:
        kernel, sizes = rng.choice(
            [([taps], [rng.randint(70, 900)]), ([taps, 1], [21, 9]), ([1, taps], [6, 31])]
        )
        each, made = (rng.choice([32, 45, 140]) for _ in "io")
        check_conv(rng, "WinogradLine", 1, each, made, kernel, sizes, 9)


def test_onednn():
    rng = random.Random(6)
    for _ in range(10):
        kernel = [rng.choice([1, 2, 3]) for _ in range(rng.choice([1, 2, 2, 3]))]
        sizes = [rng.choice([7, 13, 300 // len(kernel) ** 3]) for _ in kernel]
        group, each, made = rng.choice([2, 5]), rng.choice([1, 19]), rng.choice([1, 3])
        check_conv(rng, "Conv", group, each, made, kernel, sizes, 3, 2)


def scaled_noise(shape):
    """Weights that keep a product's outputs near 1."""
    return noise(*shape) / F32.type(np.sqrt(np.prod(shape[1:])))


# A product that takes each method, with the shapes of its input and its weights.
METHODS = (
    ("DirectConv", "Conv", (1, 4, 400, 90), (9, 4, 2, 2)),
    ("Depthwise", "Conv<group = 16>", (1, 16, 200, 90), (16, 1, 3, 3)),
    ("Winograd", "Conv", (1, 8, 400, 90), (8, 8, 3, 3)),
    ("WinogradLine", "Conv", (1, 32, 9999), (32, 32, 5)),
    ("Conv", "Conv<group = 4>", (1, 4, 400, 90), (8, 1, 3, 3)),
    ("Conv", "Conv<pads = [9, 0, 0, 0]>", (1, 4, 400, 90), (8, 4, 11, 3)),
    ("DirectDense", "MatMul", (40000, 8), (8, 8)),
    ("Dense", "MatMul", (900, 300), (300, 300)),
)


def test_each_method_works_in_parts():
    for method, product, x, w in METHODS:
        second = "MatMul(t, w)" if product == "MatMul" else "Conv(t, v)"
        body = f"p = {product}(x, w) t = Tanh(p) y = {second}"
        weights = {"w": scaled_noise(w), "v": scaled_noise((4, w[0], *[2] * (len(w) - 2)))}
        given = noise(*x)
        whole = run(body, weights, "--slice=none", x=given)[0]
        y = run(body, weights, "--slice=4K", "--threads=1", x=given)[0]
        names = [step["name"] for step in traced_steps()]
        turns = sum(method in name.split("+") for name in names)
        # Small products are fused instead.
        assert turns == 1 if method == "DirectDense" else turns > 2, (method, names)
        np.testing.assert_allclose(y, whole, atol=1e-4, err_msg=method)


def test_large_weights_are_streamed_in_parts():
    for method, product, x, w in (
        ("DirectConv", "Conv", (1, 512, 4, 4), (1024, 512, 2, 2)),
        ("Winograd", "Conv", (1, 128, 9, 9), (512, 128, 3, 3)),
        ("WinogradLine", "Conv", (1, 256, 70), (1024, 256, 5)),
        ("Conv", "Conv<pads = [9, 0, 0, 0]>", (1, 512, 4, 4), (1024, 512, 2, 2)),
        ("Dense", "MatMul", (5, 1500), (1500, 1500)),
    ):
        body, weights, given = f"y = {product}(x, w)", {"w": scaled_noise(w)}, noise(*x)
        resident = run(body, weights, x=given)[0]
        report = sluice_json("eval", "model.onnx", "--threads=1")
        assert report["minimum_bytes"] < report["weight_bytes"], (method, report)
        limit = f"--memory-limit={report['minimum_bytes']}"
        y, names = run(body, weights, limit, "--threads=1", x=given)
        assert method in names, names
        np.testing.assert_allclose(y, resident, atol=1e-4, err_msg=method)


def test_bounds_keep_nan():
    for method, product, x, w in METHODS:
        for bound in "Relu(p)", "Clip(p, low, high)":
            weights = {"w": noise(*w), "low": F32.type(0), "high": F32.type(6)}
            y, names = run(f"p = {product}(x, w) y = {bound}", weights, x=noise(*x) * np.nan)
            assert method in names and np.isnan(y).all(), (names, bound)


def test_joined_arithmetic_rounds_as_its_operators_do():
    rng = random.Random(5)
    binary = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}
    binary |= {"Max": np.maximum, "Min": np.minimum}
    unary = {"Abs": np.abs, "Neg": np.negative, "Relu": lambda t: np.where(t < 0, 0, t)}
    for _ in range(25):
        rows, columns = rng.choice([1, 5, 70]), rng.choice([2, 33, 64, 1000])
        feeds = {"x": noise(rows, columns), "z": noise(rows, columns), "column": noise(rows, 1)}
        feeds["x"].flat[:2] = np.nan, np.inf
        weights = {"row": noise(columns), "number": noise()}
        values, last, body = {**feeds, **weights}, "x", ""
        for i in range(rng.choice([9, 15, 60])):
            op = rng.choice([*binary, *binary, *unary])
            operands = [last] + [rng.choice([*feeds, *weights, "number"])] * (op in binary)
            rng.shuffle(operands)
            with np.errstate(all="ignore"):
                values[last := f"t{i}"] = {**binary, **unary}[op](*(values[o] for o in operands))
            body += f"{last} = {op}({', '.join(operands)}) "
        y, names = run(f"{body} y = Identity({last})", weights, isa=rng.choice(SETS), **feeds)
        assert "Arithmetic" in names, body
        np.testing.assert_array_equal(y, values[last], body)


def test_an_infinite_scale_is_not_folded():
    x, w = noise(3, 8), noise(8, 8)
    y = run("p = MatMul(x, w) y = Mul(p, big)", {"w": w, "big": F32.type(np.inf)}, x=x)[0]
    np.testing.assert_array_equal(y, x @ w * np.inf)


def test_too_many_channels():
    text = "g (float[1, 1] x) => (float[] y) { w = Expand(one, size) y = MatMul(x, w) }"
    onnx.save(parse(text, {"one": F32.type(1), "size": [1, 97 << 32]}), "model.onnx")
    refused("output channels are too many", "eval", "model.onnx")


def test_two_scalings_become_one():
    body = "p = Mul(x, a) q = Add(b, p) r = Mul(q, c) y = Add(r, d)"
    x = noise(2, 5, 7)
    for shape, read in ((5, 1), 2), ((7,), 4):
        a, b, c, d = (noise(*size) for size in ((1, 5, 1), (5, 1), (5, 1), shape))
        y = run(body, {"a": a, "b": b, "c": c, "d": d}, x=x)[0]
        np.testing.assert_allclose(y, (x * a + b) * c + d, atol=1e-5)
        assert sluice_json("eval", "model.onnx")["weight_bytes"] == read * 512


def test_only_what_a_slice_keeps_is_computed():
    """Every size is 6, so that a part along the wrong axis would fit."""
    body = """h = MatMul(x, w) r = Add(h, x) n = LayerNormalization(r, gain) u = MatMul(n, w)
        g = Tanh(u) s = Softmax<axis = %d>(g) m = MatMul(s, %s) t = Add(m, r)
        y = Slice(t, starts, ends, axes, steps)"""
    x, w, gain, products = noise(6, 6, 6), noise(6, 6), noise(6), {}
    for soft, right, axis, part in itertools.product(
        (0, 1, 2), "xr", (0, 1, 2), (np.s_[4:5:1], np.s_[1:4:1], np.s_[0:6:3], np.s_[5:3:-1])
    ):
        r = x @ w + x
        n = (r - r.mean(-1, keepdims=True)) / np.sqrt(r.var(-1, keepdims=True) + 1e-5) * gain
        e = np.exp(np.tanh(n @ w))
        t = e / e.sum(soft, keepdims=True) @ (x if right == "x" else r) + r
        bounds = {"starts": [part.start], "ends": [part.stop], "axes": [axis], "steps": [part.step]}
        y = run(body % (soft, right), {"w": w, "gain": gain, **bounds}, x=x)[0]
        np.testing.assert_allclose(y, t[(*axis * [slice(None)], part)], atol=1e-4)
        products[soft, right, axis, part.start] = sum(e["args"]["flops"] for e in traced_steps())
    assert products[2, "x", 1, 4] < products[2, "x", 1, 0] / 5, products


def test_a_large_table_stays_in_its_file_while_runs_read_little_of_it():
    table = noise(16384, 256)
    text = "g (int64[N] ids) => (float[] y) { y = Gather(table, ids) }"
    onnx.save(parse(text, {"table": table}), "model.onnx")
    for count, streamed in (1024, table.nbytes), (1025, 0):
        np.save("ids", ids := np.arange(count) * 31 - 16000)
        report = sluice_json("eval", "model.onnx", "--input=ids.npy")
        assert report["streamed_bytes"] == streamed, report
        peak = sluice_json("run", "model.onnx", "--input=ids.npy", "--output=.")
        assert peak["peak_device_bytes"] == report["device_bytes"]
        np.testing.assert_array_equal(np.load("output_0.npy"), table[ids])


def test_a_model_cannot_misuse_our_own_operators():
    for node, message in (
        ("Arithmetic<codes = [0], inputs = [1], numbers = [0.0]>(x)", "each step needs"),
        ("Arithmetic<codes = [99], inputs = [0], numbers = [0.0]>(x)", "each step needs"),
        ("Arithmetic<codes = [0, 0], inputs = [0], numbers = [0.0]>(x)", "each step needs"),
        ("Depthwise(x, w)", "a group for each"),
        ("Winograd(x, w)", "3x3 filters"),
        ("WinogradLine(x, w)", "along one axis"),
        ("WinogradLine<strides = [2, 1]>(x, w)", "must be 1"),
    ):
        text = f"g (float[1, 2, 9, 9] x) => (float[] y) {{ y = sluice.{node} }}"
        model = parse(text, {"w": noise(2, 2, 2, 2)})
        model.opset_import.add(domain="sluice", version=1)
        onnx.save(model, "model.onnx")
        refused(message, "run", "model.onnx")


main(globals())
