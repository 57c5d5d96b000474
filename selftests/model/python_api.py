# SPDX-License-Identifier: GPL-2.0-only
"""The Python package, as "make python" lays it out."""

import gc
import html
import importlib.util
import os
import re
import signal
import subprocess
import sys
import threading
import tracemalloc
import unittest
from collections import UserDict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import ml_dtypes
import numpy as np
import onnx
import onnx.backend.test
import onnxruntime
from onnx import TensorProto, numpy_helper

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
import tap
from small_models import graph, node, port, same, save

sys.path.insert(0, str(tap.BUILD / "python"))
import sluice
import sluice.backend

check = unittest.TestCase()
MiB = 1 << 20
X = np.arange(-12, 12, dtype="f4").reshape(4, 6)


def unary(op="Neg", dtype=TensorProto.FLOAT, shape=None, **attrs):
    return save(graph([node(op, ["x"], ["y"], **attrs)], [port("x", shape, dtype)]))


def pair():
    nodes = [node("Add", ["a", "b"], ["sum"]), node("Mul", ["a", "b"], ["product"])]
    inputs = [port("a", ["batch", 6]), port("b", [None, 6])]
    return save(graph(nodes, inputs, [port("sum", ["batch", 6]), port("product", ["batch", 6])]))


def layers(count=4, width=1024):
    """Each has 4 MiB of weights."""
    values = np.random.default_rng(1).standard_normal((count, width, width), "f4") / 32
    weights = [numpy_helper.from_array(value, f"w{i}") for i, value in enumerate(values)]
    nodes = [node("MatMul", [f"t{i}", f"w{i}"], [f"t{i + 1}"]) for i in range(count)]
    return save(graph(nodes, [port("t0", ["rows", width])], [f"t{count}"], weights))


def counter():
    """Adds 1 to x, n times."""
    body = graph(
        [node("Identity", ["go"], ["on"]), node("Add", ["before", "one"], ["after"])],
        [port("i", [], TensorProto.INT64), port("go", [], TensorProto.BOOL), port("before")],
        ["on", "after"],
        [numpy_helper.from_array(np.float32(1), "one")],
    )
    loop = node("Loop", ["n", "", "x"], ["y"], body=body)
    return save(graph([loop], [port("n", [], TensorProto.INT64), port("x")]))


def run(session, x):
    return session.run(None, {"x": x})[0]


class Foreign:
    """Known only through DLPack."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__


def test_reads_like_onnx_runtime():
    results = []
    for ort in sluice, onnxruntime:
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.log_severity_level = 3
        for model in pair(), Path(pair()), Path(pair()).read_bytes():
            session = ort.InferenceSession(model, options, ["CPUExecutionProvider"], [{}])
            ports = session.get_inputs() + session.get_outputs()
            outputs = [
                [array.tolist() for array in session.run(names, {"b": X + 1, "a": X.tolist()})]
                for names in (None, [], ["product"], ["product", "sum"])
            ]
            results.append(([(p.name, p.type, p.shape) for p in ports], outputs))
    assert all(result == results[-1] for result in results), results


def test_every_type():
    for dtype in *"?bhilqBHILQefd", ml_dtypes.bfloat16:
        x = np.abs(X).astype(dtype)
        session = sluice.InferenceSession(unary("Transpose", dtype=TensorProto.UNDEFINED))
        same(run(session, x), x.T)


def test_any_array():
    session = sluice.InferenceSession(unary())
    unaligned = np.frombuffer(b"." + X.tobytes(), "f4", offset=1)
    arrays = X.T, X[::2, ::-1], np.broadcast_to(X[0], (3, 6)), X.astype(">f4"), unaligned
    for x in *arrays, X[:0], X[0, 1], np.array(X[0, 1]), X.reshape([1] * 7 + [24]):
        same(run(session, x), -np.asarray(x, "f4"))
    for x in X, X.T, X[1:, ::-2], X[:0]:
        same(run(session, Foreign(x)), -x)
    same(run(session, 2), np.float32(-2))
    same(session.run(None, UserDict(x=X))[0], -X)


def test_nothing_is_copied():
    session, x = sluice.InferenceSession(unary()), np.ones(4 * MiB, "f4")
    tracemalloc.start()
    for value in x, Foreign(x), x[::2]:
        assert tracemalloc.get_traced_memory()[1] < MiB
        run(session, value)
    assert tracemalloc.get_traced_memory()[1] >= 8 * MiB
    tracemalloc.stop()
    assert session.peak_bytes < x.nbytes


def test_outputs_outlive_runs_and_session():
    for op, function in ("Neg", np.negative), ("NonZero", lambda x: np.array(np.nonzero(x))):
        session = sluice.InferenceSession(unary(op), memory_limit="8M")
        inputs = [np.arange(100_000, dtype="f4") % n for n in range(1, 30)]
        outputs = [run(session, x) for x in inputs]
        del session
        gc.collect()
        for x, y in zip(inputs, outputs, strict=True):
            same(y, function(x))
            assert y.flags.writeable and y.flags.c_contiguous


def test_many_ports():
    names = [f"x{i}" for i in range(20)]
    nodes = [node("Neg", [name], [f"-{name}"]) for name in names]
    model = save(graph(nodes, map(port, names), [f"-{name}" for name in names]))
    outputs = sluice.InferenceSession(model).run(None, {n: X + i for i, n in enumerate(names)})
    same(outputs, [-(X + i) for i in range(20)])


def test_nothing_leaks():
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")

    session, x = sluice.InferenceSession(pair()), np.ones((1000, 6), "f4")
    references, before = sys.getrefcount(x), resident()
    for _ in range(2000):
        session.run(["sum"], {"a": Foreign(x), "b": x[::-1]})
        check.assertRaises(sluice.Error, session.run, None, {"a": x, "b": x.T})
    gc.collect()
    assert sys.getrefcount(x) == references and resident() - before < 16 * MiB


def test_the_report_is_the_commands():
    model = layers()
    report = sluice.evaluate(model, {"t0": [3, 1024]}, memory_limit="10MiB", threads=1)
    command = "eval", model, "--dim=rows=3", "--memory-limit=10M", "--threads=1"
    figures = tap.sluice_json(*command, "--html=map.html")
    for key in "device", "weight", "activation", "workspace", "io", "minimum", "available":
        assert getattr(report, f"{key}_bytes") == figures[f"{key}_bytes"], key
    assert tap.sluice(*command).stdout.splitlines()[2:] == str(report).splitlines()
    assert report.fits and report.certainty == "exact" and report.output_shapes == [(3, 1024)]
    page = re.fullmatch('<iframe [^<>]*srcdoc="([^"<>]*)"[^<>]*></iframe>', report._repr_html_())
    assert html.unescape(page[1]) == Path("map.html").read_text()
    assert report == sluice.evaluate(model, dims={"rows": 3}, memory_limit=10 * MiB, threads=1)


def test_the_limit_holds():
    model, feed = layers(), {"t0": np.ones((3, 1024), "f4")}
    report = sluice.evaluate(model, dims={"rows": 3}, memory_limit=4096 * 512)
    session = sluice.InferenceSession(model, memory_limit=report.minimum_bytes)
    wanted = onnxruntime.InferenceSession(model).run(None, feed)
    np.testing.assert_allclose(session.run(None, feed), wanted, atol=1e-4)
    assert 0 < session.peak_bytes <= report.minimum_bytes < 16 * MiB
    assert not sluice.evaluate(model, dims={"rows": 9999}, memory_limit="8M").fits
    with check.assertRaisesRegex(MemoryError, "the lowest limit that runs is"):
        session.run(None, {"t0": np.zeros((9999, 1024), "f4")})


def test_bad_feeds():
    session = sluice.InferenceSession(pair())
    for pattern, names, feed in (
        (r"lacks the inputs \['b'\]", None, {"a": X}),
        (r"no input 'c'; it has \['a', 'b'\]", None, {"a": X, "c": X}),
        ("no input 'c'", None, {"a": X, "b": X, "c": X}),
        ("no output 'total'", ["total"], {"a": X, "b": X}),
        ("'b' has the wrong type: it is f64", None, {"a": X, "b": X.astype("f8")}),
        ("'b' has the wrong shape", None, {"a": X, "b": X.T}),
        ("'b' holds complex64", None, {"a": X, "b": X.astype("c8")}),
        ("'b' holds object", None, {"a": X, "b": None}),
        ("'b' has 9 axes", None, {"a": X, "b": np.ones([1] * 9, "f4")}),
    ):
        check.assertRaisesRegex(sluice.InvalidArgument, pattern, session.run, names, feed)
    same(session.run(["sum"], {"a": X, "b": X})[0], 2 * X)


def test_lists_are_not_converted_by_guessing():
    inputs = [port("x", [None]), port("i", [None], TensorProto.INT64)]
    session = sluice.InferenceSession(save(graph([node("Gather", ["x", "i"], ["y"])], inputs)))
    assert session.run(None, {"x": [5, 6.5], "i": [1, 0]})[0].tolist() == [6.5, 5]
    assert session.run(None, {"x": [5], "i": []})[0].tolist() == []
    for pattern, x, i in (
        ("'i' has the wrong type: it is f64", [5, 6], [1.7]),
        ("'i' holds <U1", [5, 6], ["1"]),
        ("'x' holds object", [None], [0]),
        ("index 7 is out of range", [5, 6], [7]),
    ):
        check.assertRaisesRegex(sluice.InvalidArgument, pattern, session.run, None, dict(x=x, i=i))


def test_bad_models_and_options():
    for make in sluice.InferenceSession, sluice.evaluate:
        for kind, pattern, options in (
            (ValueError, "memory_limit: .*lots", {"memory_limit": "lots"}),
            (ValueError, "memory_limit: .*-1", {"memory_limit": -1}),
            (ValueError, "memory_limit is 0", {"memory_limit": 0}),
            (ValueError, "threads is -1", {"threads": -1}),
            (sluice.Error, "no-device", {"device": os.path.abspath("no-device")}),
        ):
            check.assertRaisesRegex(kind, pattern, make, unary(shape=[1]), **options)
        check.assertRaisesRegex(FileNotFoundError, "absent.onnx", make, "absent.onnx")
        check.assertRaises(sluice.Error, make, b"<html>")
        check.assertRaisesRegex(NotImplementedError, "Frob", make, unary("Frob", shape=[1]))
    with check.assertRaisesRegex(sluice.Unsupported, "CPUExecutionProvider"):
        sluice.InferenceSession(unary(), providers=["CUDAExecutionProvider"])
    for pattern, shapes in (
        ("no size is given for 'batch'.*dims=", None),
        ("no input 'c'", {"c": [1]}),
        ("input 'a'.*rank", {"a": [1] * 99}),
    ):
        check.assertRaisesRegex(ValueError, pattern, sluice.evaluate, pair(), shapes)


def test_threads_share_a_session():
    session = sluice.InferenceSession(unary())

    def work(seed):
        for x in np.split(np.random.default_rng(seed).random(1 << 20, "f4"), 2 ** np.arange(20)):
            same(run(session, x), -x)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(16)))


def test_threads_share_a_limit():
    model = layers()
    session = sluice.InferenceSession(model, memory_limit="10M")
    x = np.random.default_rng(1).random((200, 1024), "f4")
    (wanted,) = onnxruntime.InferenceSession(model).run(None, {"t0": x})

    def work(rows):
        np.testing.assert_allclose(session.run(None, {"t0": x[:rows]})[0], wanted[:rows], atol=1e-4)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [200, 1, 60, 60] * 4))
    assert session.peak_bytes <= 10 * MiB


def test_ctrl_c():
    """The thread that sends the signal can only do so if the run has released the GIL."""
    session = sluice.InferenceSession(counter())
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    check.assertRaises(KeyboardInterrupt, session.run, None, {"n": 1 << 60, "x": X})
    same(session.run(None, {"n": 3, "x": X})[0], X + 3)


def test_exit_during_a_run():
    python(
        f"s = sluice.InferenceSession({counter()!r}); import threading, time\n"
        "threading.Thread(target=s.run, args=(None, {'n': 1 << 60, 'x': 0}), daemon=True).start()\n"
        "time.sleep(0.2)"
    )


def test_fork():
    session = sluice.InferenceSession(unary(), threads=2)
    kept = run(session, X)
    if not (child := os.fork()):
        status = 1
        try:
            check.assertRaisesRegex(sluice.Error, "after the fork", run, session, X)
            del session
            same(run(sluice.InferenceSession(unary()), kept), X)
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    same(run(session, X), -X)


def test_a_plugin():
    sluice.load_plugin(tap.BUILD / "examples/plugin.so")
    scale = node("Scale", ["x"], ["y"], domain="example", factor=3.0)
    same(sluice.backend.run_node(scale, [X], opset_version=1)[0], 3 * X)


def python(code):
    """Runs `code` where sluice is imported, unless the code does that itself."""
    code = code if "sluice," in code else f"import sluice\n{code}"
    environment = os.environ | {"PYTHONPATH": str(tap.BUILD / "python")}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True, timeout=200)


def need(module):
    if not importlib.util.find_spec(module):
        raise tap.Skip(f"{module} is not installed")


def beside(peer, product):
    for modules in f"sluice, {peer}, numpy", f"{peer}, sluice, numpy":
        python(
            f"import {modules}\n"
            f"model, feed = {layers(1)!r}, dict(t0=numpy.ones((64, 1024), 'f4'))\n"
            "ours = sluice.InferenceSession(model)\n"
            "weight = ours.run(None, dict(t0=numpy.eye(1024, dtype='f4')))[0]\n"
            f"numpy.testing.assert_allclose({product}, ours.run(None, feed)[0], atol=1e-4)"
        )


def test_beside_onnx_runtime():
    beside("onnxruntime", "onnxruntime.InferenceSession(model).run(None, feed)[0]")


def test_beside_pytorch():
    need("torch")
    beside("torch, onnxruntime", "torch.ones(64, 1024) @ torch.from_dlpack(weight)")
    import torch

    session = sluice.InferenceSession(unary("Transpose", dtype=TensorProto.UNDEFINED))
    for dtype in torch.float32, torch.bfloat16, torch.int64, torch.bool:
        x = torch.from_numpy(X).to(dtype)[:, ::2]
        assert run(session, x).tolist() == x.T.tolist()


def test_onnx_judges_the_backend():
    """Making all of ONNX's cases is slow, and "sluice check" runs them, so here are a few."""
    for op in "add", "clip", "identity", "if_", "nonzero", "split", "topk", "where":
        importlib.import_module(f"onnx.backend.test.case.node.{op}")
    with mock.patch("onnx.backend.test.loader.import_recursive"):
        runner = onnx.backend.test.BackendTest(sluice.backend, __name__)
    runner.exclude("sequence|_seq|_opt")
    cases = unittest.defaultTestLoader.loadTestsFromTestCase(
        runner.test_cases["OnnxBackendNodeModelTest"]
    )
    result = cases.run(unittest.TestResult())
    assert result.wasSuccessful(), (result.failures + result.errors)[0][1]
    assert result.testsRun - len(result.skipped) > 50


tap.main(globals())
