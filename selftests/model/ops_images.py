# SPDX-License-Identifier: GPL-2.0-only
"""Pooling, transposed convolutions, resampling and detection against ONNX Runtime."""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from differential import (
    BF16,
    F16,
    F32,
    F64,
    I8,
    I32,
    I64,
    TYPES,
    U8,
    Known,
    differential,
    ints,
    peer_outputs,
)
from tap import main

REALS = [F32, F32, F32, F32, F16, BF16, F64]


def image(c, rank, least=1):
    """A shape with `rank` spatial axes, at times large enough to be sliced."""
    choose = c.random.choice
    sizes = [least + c.random.randrange(7) for _ in range(rank)]
    if c.random.random() < 0.4:
        sizes[-1] += choose([20, 37, 70])
    if c.random.random() < 0.2:
        sizes[0] += {1: 900, 2: 60, 3: 15}[rank]
    return (choose([1, 1, 2]), choose([1, 3, 8, 19, 40]), *sizes)


def window(c, rank):
    """Its extent is at most 7, and every position touches the input."""
    kernel = [c.random.randint(1, 4) for _ in range(rank)]
    attrs = {"kernel_shape": kernel, "strides": [c.random.randint(1, 3) for _ in kernel]}
    if c.random.random() < 0.2:
        attrs["strides"] = list(map(min, kernel, attrs["strides"]))
        return {**attrs, "auto_pad": c.random.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    attrs["dilations"] = [c.random.choice([1, 1, 2]) for _ in kernel]
    return {**attrs, "pads": [c.random.randrange(k) for k in kernel * 2]}


def add(c, op, inputs, **attrs):
    """The peer lacks most of these in f64, so it answers in f32."""
    arrays = [x.array if isinstance(x, Known) else x for x in inputs]
    if arrays[0].dtype == F64:
        narrow = [x.astype(F32) if x is not None and x.dtype == F64 else x for x in arrays]
        given = {k: v for k, v in attrs.items() if k not in ("opset", "outputs", "tolerance")}
        want = peer_outputs(op, narrow, attrs.get("outputs", 1), attrs.get("opset", 22), given, 0)
        attrs["want"] = [y.astype(F64) if y.dtype == F32 else y for y in want]
    if arrays[0].dtype in (F32, F64):
        attrs.setdefault("tolerance", (2e-4, 2e-4))
    c.add(op, inputs, **attrs)


@differential
def test_pooling(c):
    for op in ["MaxPool", "MaxPool", "AveragePool", "AveragePool", "LpPool"] * 24:
        rank = c.random.choice([1, 2, 2, 2, 3])
        dtype = c.random.choice(REALS + [I8, U8] * (op == "MaxPool"))
        attrs = window(c, rank)
        if "pads" in attrs:
            attrs["ceil_mode"] = c.random.randint(0, 1)
        if op == "MaxPool":
            attrs.update(outputs=c.random.choice([1, 1, 2]), storage_order=c.random.randint(0, 1))
        elif op == "AveragePool":
            attrs["count_include_pad"] = c.random.randint(0, 1)
        else:
            attrs["p"] = c.random.randint(1, 3)
        add(c, op, [c.tensor(dtype, image(c, rank, 7), -9, 9)], **attrs)
    for op in ["GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"] * 4:
        add(c, op, [c.tensor(c.random.choice(REALS), image(c, c.random.randint(1, 3)))], opset=21)
    x = c.tensor(F32, (2, 3, 4, 5))
    indices = c.numpy.permutation(480)[:120].reshape(x.shape)
    c.add("MaxUnpool", [x, indices], kernel_shape=[2, 2], strides=[2, 2])
    c.add("MaxPool", [x[:0]], want=[x[:0, :, 1:, 1:]], kernel_shape=[2, 2])
    c.refuse("out of range", "MaxUnpool", [x, indices + 480], kernel_shape=[2, 2], strides=[2, 2])
    c.refuse("does not fit", "AveragePool", [x], kernel_shape=[9, 9])


@differential
def test_conv_transpose(c):
    for _ in range(40):
        rank, dtype = c.random.choice([1, 2, 2, 3]), c.random.choice(REALS)
        n, channels, *sizes = image(c, rank, 7)
        group, attrs = c.random.choice([1, 1, 1, 2, 3]), window(c, rank)
        channels, each = min(channels, 19) * group, c.random.choice([1, 3, 8, 21])
        if "pads" in attrs:
            attrs["output_padding"] = [c.random.randrange(s) for s in attrs["strides"]]
        w = c.maybe_known(c.tensor(dtype, (channels, each, *attrs["kernel_shape"]), -1, 1))
        bias = c.random.choice([None, c.tensor(dtype, (each * group,))])
        x = c.tensor(dtype, (n, channels, *sizes), -1, 1)
        add(c, "ConvTranspose", [x, w, bias], group=group, **attrs)
    x = c.tensor(F32, (1, 2, 3, 3))
    c.refuse("do not suit", "ConvTranspose", [x, c.tensor(F32, (3, 1, 2, 2))])
    c.refuse("negative size", "ConvTranspose", [x, c.tensor(F32, (2, 1, 2, 2))], pads=[9] * 4)


def window_counts(sizes, attrs):
    axes = zip(sizes, attrs["kernel_shape"], attrs["strides"], attrs["dilations"], strict=True)
    pads = np.reshape(attrs["pads"], (2, -1)).sum(0)
    return [(n + p - (k - 1) * d - 1) // s + 1 for (n, k, s, d), p in zip(axes, pads, strict=True)]


def folded(x, sizes, kernel, counts, strides, dilations, pads):
    """The peer is wrong for dilations in one and three dimensions."""
    blocks = x.astype(F64).reshape(len(x), -1, *kernel, *counts)
    y = np.zeros((*blocks.shape[:2], *(sizes + np.reshape(pads, (2, -1)).sum(0))))
    for tap in np.ndindex(*kernel):
        axes = zip(tap, dilations, strides, counts, strict=True)
        y[:, :, *(slice(t * d, t * d + (n - 1) * s + 1, s) for t, d, s, n in axes)] += blocks[
            :, :, *tap
        ]
    return y[:, :, *(slice(p, p + n) for p, n in zip(pads, sizes, strict=False))].astype(x.dtype)


@differential
def test_columns(c):
    for _ in range(40):
        rank = c.random.choice([1, 2, 2, 2, 3])
        attrs, dtype = window(c, rank), c.random.choice(REALS)
        if "pads" not in attrs:
            continue
        n, channels, *sizes = image(c, rank, 7)
        counts, kernel = window_counts(sizes, attrs), attrs.pop("kernel_shape")
        taps = np.prod(kernel)
        if rank == 2 and c.random.random() < 0.7:
            group, offset_group = c.random.randint(1, 2), c.random.randint(1, 2)
            x = c.tensor(dtype, (n, 2 * channels, *sizes), -1, 1)
            w = c.maybe_known(c.tensor(dtype, (6, 2 * channels // group, *kernel), -1, 1))
            offset = c.tensor(dtype, (n, offset_group * taps * 2, *counts))
            mask = c.random.choice([None, c.tensor(dtype, (n, offset_group * taps, *counts), 0, 1)])
            inputs = [x, w, offset, c.tensor(dtype, (6,)), mask]
            add(c, "DeformConv", inputs, group=group, offset_group=offset_group, **attrs)
        else:
            x = c.tensor(dtype, (n, min(channels, 8) * taps, np.prod(counts)))
            want = folded(x, sizes, kernel, counts, **attrs)
            c.add("Col2Im", [x, ints(*sizes), ints(*kernel)], want=[want], **attrs)
    c.refuse("do not suit", "Col2Im", [c.tensor(F32, (1, 4, 5)), ints(3, 3), ints(2, 2)])


MAPPINGS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


@differential
def test_resize(c):
    for _ in range(100):
        mode = c.random.choice(["nearest", "linear", "cubic"])
        shape = image(c, c.random.choice([2, 2, 2, 3]) if mode != "cubic" else 2, 4)
        dtype = c.random.choice(REALS + [U8, I32] * (mode == "nearest"))
        attrs = {"mode": mode, "coordinate_transformation_mode": c.random.choice(MAPPINGS)}
        scales = [c.random.choice([0.25, 0.5, 0.75, 1.5, 2, 2, 3]) for _ in shape[2:]]
        inputs = [c.tensor(dtype, shape, -1, 1), None, Known(np.array([1, 1, *scales], F32))]
        if mode == "nearest":
            attrs["nearest_mode"] = c.random.choice(ROUNDINGS)
            # There the peer's rounding errors decide exact ties.
            if attrs["coordinate_transformation_mode"] == "half_pixel_symmetric":
                del attrs["coordinate_transformation_mode"]
        else:
            attrs["antialias"] = int(max(scales) < 1)
            attrs["exclude_outside"] = int(mode == "cubic" and c.random.random() < 0.5)
        if mode != "nearest" and c.random.random() < 0.4:
            sizes = [int(n * s) + 1 for n, s in zip(shape[2:], scales, strict=True)]
            inputs[2:] = None, ints(*shape[:2], *sizes)
        add(c, "Resize", inputs, **attrs)
    floor = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    for dtype in TYPES + [F32] * 20:
        x = c.tensor(dtype, c.shape(least_rank=1, empty=False), -99, 99)
        scales = np.array([c.random.choice([0.5, 1, 1, 2, 2, 4][n < 2 :]) for n in x.shape], F32)
        if x.size * scales.prod() < 1e6:
            sources = (np.arange(int(n * s)) // s for n, s in zip(x.shape, scales, strict=True))
            want = x[np.ix_(*(source.astype(int) for source in sources))]
            c.add("Resize", [x, None, Known(scales)], want=[want], **floor)
    x = c.tensor(F32, (2, 3, 9, 11))
    for mode in ("nearest", "linear"):
        c.add("Upsample", [x], opset=7, mode=mode, scales=[1.0, 1.0, 2.0, 1.5])
        c.add("Resize", [x, np.array([1, 1, 0.6, 2.5], F32)], opset=10, mode=mode)
    roi = np.array([0, 0, -0.2, 0.1, 1, 1, 0.9, 1.3], F32)
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
    c.add("Resize", [x, roi, None, ints(2, 3, 8, 20)], mode="linear", **crop)
    pixels = [c.tensor(U8, (1, 3, 9, 11), 0, 255), None, None, ints(1, 3, 20, 7)]
    c.add("Resize", pixels, want="reference", mode="cubic")
    c.add("Resize", [x[:0], None, None, ints(0, 3, 4, 4)], want=[x[:0, :, :4, :4]])
    for scale in (0, -1, np.nan, 1e30):
        c.refuse("out of range", "Resize", [x, None, np.array([1, 1, 1, scale], F32)])
    c.refuse("table of over", "Resize", [x, None, None, ints(2, 3, 9, 2**30)])


@differential
def test_grids(c):
    for _ in range(50):
        mode, dtype = c.random.choice(["nearest", "linear", "cubic"]), c.random.choice(REALS)
        rank = c.random.choice([2, 2, 3]) if mode != "cubic" else 2
        x = c.tensor(dtype, image(c, rank, 2), -1, 1)
        grid = c.tensor(dtype, (len(x), *image(c, rank)[2:], rank), -1.6, 1.6)
        padding = c.random.choice(["zeros", "border", "reflection"])
        attrs = {"mode": mode, "padding_mode": padding, "align_corners": c.random.randint(0, 1)}
        add(c, "GridSample", [x, grid], **attrs)
    for rank in (2, 3) * 4:
        size = image(c, rank, 2)
        theta = c.tensor(c.random.choice([F32, F64]), (size[0], rank, rank + 1))
        add(c, "AffineGrid", [theta, ints(*size)], align_corners=c.random.randint(0, 1))
    far = np.array([[[[np.nan, 0], [np.inf, 0], [0, -1e38]]]], F32)
    c.add("GridSample", [c.tensor(F32, (1, 1, 3, 3)), far], want=[np.zeros((1, 1, 1, 3), F32)])


@differential
def test_regions(c):
    for _ in range(30):
        dtype, count = c.random.choice(REALS), c.random.choice([1, 5, 40])
        x = c.tensor(dtype, image(c, 2, 4), -1, 1)
        corners = c.numpy.uniform(-0.2, 1.2, (count, 2, 2)) * x.shape[:1:-1]
        rois = np.sort(corners, 1).reshape(count, 4).astype(dtype)
        batch, scale = c.tensor(I64, (count,), 0, len(x) - 1), c.random.choice([0.5, 1.0])
        attrs = {
            "mode": c.random.choice(["avg", "max"]),
            "coordinate_transformation_mode": c.random.choice(["half_pixel", "output_half_pixel"]),
            "output_height": c.random.randint(1, 7),
            "output_width": c.random.randint(1, 7),
            "sampling_ratio": c.random.choice([0, 1, 2, 20]),
        }
        if dtype in (F32, F64):
            add(c, "RoiAlign", [x, rois, batch], spatial_scale=scale, **attrs)
        rows = np.column_stack([batch.astype(dtype), rois])
        add(c, "MaxRoiPool", [x, rows], opset=21, pooled_shape=[3, 4], spatial_scale=scale)
    x, huge = c.tensor(F32, (1, 2, 5, 5)), np.array([[-1e30, -1e30, 1e30, 1e30]], F32)
    c.add("RoiAlign", [x, huge, ints(0)], want=[np.zeros((1, 2, 1, 1), F32)])
    c.refuse("image 1 of a batch of 1", "RoiAlign", [x, huge, ints(1)])


@differential
def test_suppression(c):
    for _ in range(24):
        n, classes = c.random.randint(1, 2), c.random.randint(1, 3)
        count = c.random.choice([1, 7, 100, 2000])
        scores = np.round(c.tensor(F32, (n, classes, count), -1, 1), 2)
        inputs = [c.tensor(F32, (n, count, 4), 0, 9), scores]
        inputs.append(ints(c.random.choice([0, 3, 50, 2**62])))
        inputs += [c.tensor(F32, (1,), 0, 1) for _ in range(c.random.randint(0, 2))]
        c.add("NonMaxSuppression", inputs, center_point_box=c.random.randint(0, 1))
    c.refuse("do not suit", "NonMaxSuppression", [scores, scores])


main(globals())
