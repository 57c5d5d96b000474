# SPDX-License-Identifier: GPL-2.0-only
"""Past each limit of docs/onnx.md the refusal is clear, under a cap on memory and time."""

import sys
from pathlib import Path

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, helper, numpy_helper

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from small_models import graph, limited, node, port, save
from tap import main, refused, sluice

CAP = limited(DATA=256 << 20, CPU=5)


def field(number, payload):
    """The start of a length-delimited field. protobuf itself will not write such files."""
    size, digits = len(payload), []
    while size > 127:
        digits.append(size & 127 | 128)
        size >>= 7
    return bytes([number << 3 | 2, *digits, size]) + payload


def save_raw(body):
    head = ModelProto(ir_version=10, opset_import=[helper.make_opsetid("", 18)])
    Path("model.onnx").write_bytes(head.SerializeToString() + field(7, body))
    return "model.onnx"


def apply(op, *constants, x=(2, 3), **attrs):
    """A model of one node, on an input and on constants."""
    weights = [numpy_helper.from_array(np.array(c), f"c{i}") for i, c in enumerate(constants)]
    only = node(op, ["x", *(w.name for w in weights)], ["y"], **attrs)
    return save(graph([only], [port("x", x)], initializers=weights))


def both_refuse(pattern, model):
    for command in "eval", "run":
        refused(pattern, command, model, "--threads=1", **CAP)


def test_nodes():
    ports = graph([], [port("x", [1])], ["x"]).SerializeToString()
    one = field(1, node("Relu", ["x"], [""]).SerializeToString())
    both_refuse("at most 2097152 nodes", save_raw(ports + one * (2**21 + 1)))


def test_operands():
    many = node("Sum", ["x"] * 2**16, ["y"])
    both_refuse("65535", save(graph([many], [port("x", [1])])))
    most = node("Split", ["x"], [f"y{i}" for i in range(65535)], num_outputs=65535)
    sluice("run", save(graph([most], [port("x", [65535])], ["y9"])), **limited(CPU=2))


def nested(depth):
    leaf = graph([node("Relu", ["x"], ["y"])])
    body = leaf.SerializeToString()
    choice = node("If", ["c"], ["y"], else_branch=leaf).SerializeToString()
    branch = helper.make_attribute("then_branch", GraphProto()).SerializeToString()
    output = graph([]).SerializeToString()
    for _ in range(depth):
        body = field(1, choice + field(5, branch + field(6, body))) + output
    inputs = [port("x", [1]), port("c", [], TensorProto.BOOL)]
    return save_raw(body + GraphProto(input=inputs).SerializeToString())


def test_nesting():
    sluice("run", nested(32), "--threads=1", **CAP)
    for depth in 33, 5000:
        both_refuse("nest at most 32 deep", nested(depth))


def test_rank():
    sluice("run", apply("Relu", x=[1] * 8), "--threads=1", **CAP)
    both_refuse("rank", apply("Relu", x=[1] * 9))
    both_refuse("rank", apply("Add", np.zeros([1] * 9, "f4")))
    both_refuse("rank|axes", apply("Reshape", [1] * 8 + [6]))
    both_refuse("rank|axes", apply("Unsqueeze", list(range(7))))
    both_refuse("rank|axes", apply("Gather", np.zeros([1] * 8, "i8")))


def test_size():
    for size in 2**48, 2**62, 2**63 - 1:
        both_refuse("elements", apply("Relu", x=[2, size]))
        both_refuse("elements", apply("Expand", [size, 2, 3]))
        both_refuse("elements|large", apply("Tile", [size, 1]))
        both_refuse("elements|large|pads", apply("Pad", [size, 0, size, 0]))


def test_tables():
    sizes = numpy_helper.from_array(np.array([2**24]), "sizes")
    nodes = [node("Resize", ["x", "", "", "sizes"], [f"y{i}"]) for i in range(99)]
    model = save(graph(nodes, [port("x", [2])], ["y0"], [sizes]))
    refused("over 512 MiB of tables", "eval", model, **limited(DATA=1 << 30, CPU=20))


def test_external_attributes():
    with open("data", "wb") as file:
        file.truncate(1 << 20)
    value = TensorProto(data_type=TensorProto.UINT8, dims=[1 << 20])
    value.data_location = TensorProto.EXTERNAL
    value.external_data.add(key="location", value="data")
    nodes = [node("ConstantOfShape", ["x"], [f"y{i}"], value=value) for i in range(999)]
    both_refuse("may not exceed 64 MiB", save(graph(nodes, [port("x", [1])], ["y0"])))


def test_a_tensor_within_the_limit_that_does_not_fit():
    for model in lambda: apply("Relu", x=[2**48]), lambda: apply("Expand", [2**44, 2, 3]):
        refused("lowest limit that runs is .* [TP]iB", "run", model(), "--threads=1", **CAP)


main(globals())
