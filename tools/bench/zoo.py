# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The models that benchmarks and tests make for themselves."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

LIGHT = Path(onnx.__file__).parent / "backend/test/data/light"


def save(
    path: Path,
    nodes: Sequence[onnx.NodeProto],
    shape: Sequence[int | str],
    weights: dict[str, NDArray[Any]],
) -> None:
    """A model from the f32 input "x" to the last node's output."""
    graph = helper.make_graph(
        nodes,
        path.stem,
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, None)],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    opset = helper.make_opsetid("", 20)
    onnx.save(helper.make_model(graph, opset_imports=[opset], ir_version=9), path)


def chain(path: Path, length: int, elements: int, joinable: bool = True) -> None:
    """Elementwise operators, one after another. Sluice makes joinable ones a single node."""
    kinds = ["Mul a", "Add b", "Relu", "Sub a", "Mul b", "Add x", "Abs", "Mul a"]
    if not joinable:
        kinds = ["Mul a", "Max x", "Add b", "Min x"]
    nodes, last = [], "x"
    for i in range(length):
        op, *other = kinds[i % len(kinds)].split()
        nodes.append(helper.make_node(op, [last, *other], [last := f"t{i}"]))
    save(path, nodes, [elements], {"a": np.array(0.75, np.float32), "b": np.array(0.5, np.float32)})


def encoder(path: Path, layers: int, width: int, heads: int) -> None:
    """A transformer's encoder, over batch x tokens x width."""
    rng = np.random.default_rng(0)
    nodes: list[onnx.NodeProto] = []
    weights: dict[str, NDArray[Any]] = {}

    def add(op: str, *inputs: str | NDArray[Any], **attributes: int | list[int]) -> str:
        names = [x if isinstance(x, str) else f"w{len(nodes)}.{i}" for i, x in enumerate(inputs)]
        weights.update({n: x for n, x in zip(names, inputs, strict=True) if not isinstance(x, str)})
        nodes.append(helper.make_node(op, names, [f"t{len(nodes)}"], None, None, **attributes))  # type: ignore[arg-type]
        return f"t{len(nodes) - 1}"

    def normal(*shape: int) -> NDArray[Any]:
        return rng.standard_normal(shape, np.float32) / np.float32(np.sqrt(shape[0]))

    def linear(x: str, inputs: int, outputs: int) -> str:
        return add("Add", add("MatMul", x, normal(inputs, outputs)), normal(outputs))

    def by_head(x: str, perm: list[int]) -> str:
        split = add("Reshape", linear(x, width, width), np.array([0, 0, heads, width // heads]))
        return add("Transpose", split, perm=perm)

    def residual(x: str, y: str) -> str:
        return add("LayerNormalization", add("Add", x, y), 1 + normal(width), normal(width))

    x = "x"
    for _ in range(layers):
        scores = add("MatMul", by_head(x, [0, 2, 1, 3]), by_head(x, [0, 2, 3, 1]))
        scaled = add("Div", scores, np.array(np.sqrt(width // heads), np.float32))
        mixed = add("MatMul", add("Softmax", scaled), by_head(x, [0, 2, 1, 3]))
        joined = add("Reshape", add("Transpose", mixed, perm=[0, 2, 1, 3]), np.array([0, 0, width]))
        x = residual(x, linear(joined, width, width))
        x = residual(x, linear(add("Gelu", linear(x, width, 4 * width)), 4 * width, width))
    save(path, nodes, ["batch", "tokens", width], weights)


def random_weight(
    rng: np.random.Generator, shape: list[int], op: str, position: int
) -> NDArray[Any]:
    """Values that keep activations near 1 through the layers."""
    if op in ("BatchNormalization", "Mul") and position in (1, 4):
        return rng.random(shape, np.float32) * np.float32(0.4) + np.float32(0.6 + 0.1 * position)
    fan_ins = {("Conv", 1): math.prod(shape[1:]), ("Gemm", 1): shape[-1]}
    scale = math.sqrt(18 / fan_ins.get((op, position), 400))
    return (rng.random(shape, np.float32) - 0.5) * scale


def light(path: Path, name: str) -> None:
    """One of the onnx package's image models, with random weights and any batch size."""
    model = onnx.load(LIGHT / f"light_{name}.onnx")
    graph, rng = model.graph, np.random.default_rng(0)
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    made = {n.output[0]: n.input[0] for n in graph.node if n.op_type == "ConstantOfShape"}
    nodes = [node for node in graph.node if node.op_type != "ConstantOfShape"]
    # A weight that is reshaped first is for the reader of the result.
    source = {n.output[0]: n.input[0] for n in nodes if n.op_type in ("Unsqueeze", "Reshape")}
    for node in nodes:
        for position, tensor in enumerate(node.input):
            weight = source.get(tensor, tensor)
            if weight in made and node.output[0] not in source:
                shape = constants[made[weight]].tolist()
                constants[weight] = random_weight(rng, shape, node.op_type, position)
        if node.op_type == "Reshape" and node.input[0] not in made:
            constants[node.input[1]] = np.array([-1, *constants[node.input[1]][1:]])
    used = {tensor for node in nodes for tensor in node.input}
    inputs = [port for port in graph.input if port.name in used and port.name not in constants]
    for port in (*inputs, *graph.output):
        port.type.tensor_type.shape.dim[0].dim_param = "batch"
    weights = [numpy_helper.from_array(a, n) for n, a in constants.items() if n in used]
    graph = helper.make_graph(nodes, name, inputs, graph.output, weights)
    onnx.save(helper.make_model(graph, opset_imports=model.opset_import, ir_version=7), path)


def hollow(path: Path, side: int, layers: int) -> None:
    """Products by square matrices, whose external data is one hole that takes no disk."""
    with (path.parent / "hole").open("wb") as file:
        file.truncate(4 * side * side * layers)
    nodes, weights = [], []
    for i in range(layers):
        nodes.append(helper.make_node("MatMul", [f"t{i}" if i else "x", f"w{i}"], [f"t{i + 1}"]))
        weight = TensorProto(name=f"w{i}", data_type=TensorProto.FLOAT, dims=[side, side])
        weight.data_location = TensorProto.EXTERNAL
        weight.external_data.add(key="location", value="hole")
        weight.external_data.add(key="offset", value=str(4 * side * side * i))
        weights.append(weight)
    save(path, nodes, [1, side], {})
    model = onnx.load(path)
    model.graph.initializer.extend(weights)
    path.write_bytes(model.SerializeToString())
