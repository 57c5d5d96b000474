#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Single operators, as eager calls, beside ONNX Runtime.

Usage: operators.py BUILD_FOLDER [WORD]

Both sides are called from C, on the same input arrays and with given outputs, and their results are
compared before they are timed. The targets are for one thread. WORD picks the cases that name it.
"""

import ctypes
import mmap
import sys
from collections.abc import Callable
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_long, c_void_p
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import paired
from onnx import ModelProto, TensorProto, helper
from timers import Array, Ort, Timer, best_round, dtype_of

F32, F16, BF16, BOOL = (
    TensorProto.FLOAT,
    TensorProto.FLOAT16,
    TensorProto.BFLOAT16,
    TensorProto.BOOL,
)
TYPE_NAMES: dict[int, str] = {F32: "f32", F16: "f16", BF16: "bf16"}
ROWS = (4096, 1024)


class Case(NamedTuple):
    op: str
    dtype: int
    shapes: list[tuple[int, ...]]
    target: float | None = None
    result: tuple[int, ...] | None = None  # if not the first input's shape
    on_stream: bool = False
    allocates: bool = False

    def __str__(self) -> str:
        how = ", on a stream" * self.on_stream + ", new output" * self.allocates
        return f"{self.op} {TYPE_NAMES[self.dtype]} {'x'.join(map(str, self.shapes[0]))}{how}"


CASES = [
    Case("IsInf", F16, [(1 << 20,)], 5),
    Case("IsInf", BF16, [(1 << 20,)], 5),
    Case("IsInf", F32, [(1 << 20,)], 1.2),
    Case("Transpose", F32, [(4096, 4096)], 3),
    Case("LayerNormalization", F32, [ROWS, ROWS[1:], ROWS[1:]], 2),
    Case("Softmax", F32, [ROWS], 1.1),
    Case("Add", F32, [(16,), (16,)], 3, on_stream=True),
    Case("Add", F32, [(16,), (16,)], on_stream=True, allocates=True),
    Case("Add", F32, [(1 << 16,), (1 << 16,)]),
    Case("Add", F32, [ROWS, ROWS[1:]]),
    Case("Add", F16, [ROWS, ROWS[1:]]),
    Case("Gelu", F32, [ROWS]),
    Case("Transpose", F16, [(4096, 4096)]),
    Case("LayerNormalization", F32, [(128, 384), (384,), (384,)]),
    Case("LayerNormalization", F16, [ROWS, ROWS[1:], ROWS[1:]]),
    Case("Softmax", F32, [(1536, 128)]),
    Case("ReduceSum", F32, [ROWS], result=(1, 1)),
    Case("MatMul", F32, [(16, 16), (16, 16)]),
    Case("MatMul", F32, [(512, 512), (512, 512)]),
    Case("MatMul", F32, [(64, 1024), (1024, 1024)]),
    Case("MatMul", F32, [(1, 1024), (1024, 1024)]),
    Case("Conv", F32, [(1, 8, 16, 16), (8, 8, 3, 3)], result=(1, 8, 14, 14)),
    Case("Conv", F32, [(1, 64, 58, 58), (64, 64, 3, 3)], result=(1, 64, 56, 56)),
]


def array(dtype: int, shape: tuple[int, ...]) -> Array:
    """Zeros on huge pages, as a runtime's own tensors are."""
    kind, count = helper.tensor_dtype_to_np_dtype(dtype), int(np.prod(shape))
    memory = mmap.mmap(-1, count * kind.itemsize, flags=mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(memory, kind).reshape(shape)


class Shape(ctypes.Structure):
    _fields_ = [("rank", c_int), ("dim", c_int64 * 8)]


class Tensor(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p),
        ("dtype", c_int),
        ("shape", Shape),
        ("stride", c_int64 * 8),
        ("storage", c_void_p),
    ]


class Sluice:
    def __init__(self, lib: ctypes.CDLL, threads: int) -> None:
        self.lib = lib
        lib.sluice_tensor_of.restype = Tensor
        lib.sluice_error.restype = lib.sluice_isa.restype = c_char_p
        lib.sluice_time_eager.restype = ctypes.c_double
        self.runtime = self.make(lib.sluice_time_runtime, threads)

    def make(self, function: Callable[..., int], *args: object) -> c_void_p:
        handle = c_void_p()
        if function(*args, byref(handle)):
            sys.exit(self.lib.sluice_error().decode())
        return handle

    def tensor(self, values: Array) -> Any:
        shape = Shape(values.ndim, values.shape)
        data = c_void_p(values.ctypes.data)
        return ctypes.pointer(self.lib.sluice_tensor_of(data, dtype_of(values), byref(shape)))

    def timer(self, case: Case, inputs: list[Array], output: Array | None) -> Timer:
        stream = self.make(self.lib.sluice_stream_create, None) if case.on_stream else None
        eager = self.make(self.lib.sluice_eager_create, self.runtime, stream)
        tensors = (POINTER(Tensor) * len(inputs))(*map(self.tensor, inputs))
        out = None if output is None else self.tensor(output)
        args = (eager, stream, case.op.encode(), tensors, len(inputs), out)
        return lambda repeats: self.lib.sluice_time_eager(*args, c_long(repeats))


def model_of(op: str, inputs: list[Array], output: Array) -> ModelProto:
    names = [f"x{i}" for i in range(len(inputs))]
    infos = [
        helper.make_tensor_value_info(name, dtype_of(values), values.shape)
        for name, values in zip([*names, "y"], [*inputs, output], strict=True)
    ]
    graph = helper.make_graph([helper.make_node(op, names, ["y"])], op, infos[:-1], infos[-1:])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)


def measure(case: Case, sluice: Sluice, ort: Ort) -> paired.Paired:
    random = np.random.default_rng(1)
    inputs = [array(case.dtype, shape) for shape in case.shapes]
    for values in inputs:
        values[...] = random.uniform(-1, 3, values.shape)
    if case.op == "IsInf":
        inputs[0][random.random(inputs[0].shape) < 0.01] = np.inf
    dtype = BOOL if case.op == "IsInf" else case.dtype
    got, want = (array(dtype, case.result or case.shapes[0]) for _ in range(2))
    ours = sluice.timer(case, inputs, got)
    peer = ort.timer(model_of(case.op, inputs, want), inputs, [want])
    if ours(1) < 0 or peer(1) < 0:
        sys.exit(f"{case} failed: {sluice.lib.sluice_error().decode() or 'in ONNX Runtime'}")
    tolerance = 1e-4 if dtype == F32 else 2e-3
    scale = np.abs(want).astype(np.float32).mean()
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance * scale)
    if case.allocates:
        ours = sluice.timer(case, inputs, None)
    return paired.compare(partial(best_round, ours), partial(best_round, peer))


def main(build: str, word: str = "") -> int:
    timers = ctypes.CDLL(str(Path(build, "bench/timers.so").absolute()))
    missed = []
    for threads in 1, 2:
        sluice, ort = Sluice(timers, threads), Ort(timers, threads)
        table = paired.Table(f"eager, {timers.sluice_isa().decode()}", threads)
        for case in CASES:
            if word in str(case):
                target = case.target if threads == 1 else None
                table.add(str(case), measure(case, sluice, ort), target)
        missed += table.missed
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if 1 < len(sys.argv) < 4 else __doc__)
