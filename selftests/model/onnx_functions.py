# SPDX-License-Identifier: GPL-2.0-only
"""ONNX import: a model's own functions."""

import sys
from pathlib import Path

import numpy as np
from onnx import AttributeProto, TensorProto, helper

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from small_models import graph, limited, node, port, run, same, save
from tap import main, refused

X = np.float32([[-1, 2, 3], [4, -5, 6]])


def function(name, nodes, inputs=("a",), outputs=("b",), opset=18, **more):
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("local", 1)]
    return helper.make_function("local", name, inputs, outputs, nodes, opsets, **more)


def call(name, inputs=("a",), outputs=("b",), **attributes):
    return node(name, inputs, outputs, domain="local", **attributes)


def refer(target, name, outer, kind=AttributeProto.FLOAT):
    target.attribute.add(name=name, ref_attr_name=outer, type=kind)
    return target


def model(nodes, functions, outputs=("y",)):
    return save(graph(nodes, [port("x", X.shape)], outputs), functions)


def test_references_defaults_and_nesting():
    nodes = [
        refer(node("Constant", [], ["x"]), "value_float", "by"),
        node("Mul", ["a", "x"], ["b"]),
    ]
    scale = function("Scale", nodes, attribute_protos=[helper.make_attribute("by", 10.0)])
    outer = function("Outer", [refer(call("Scale"), "by", "factor")], attributes=["factor"])
    calls = [call("Outer", ["x"], ["y"], factor=3.0), call("Outer", ["x"], ["z"])]
    given, preset = run(model(calls, [outer, scale], "yz"), x=X)
    same(given, 3 * X)
    same(preset, 10 * X)


def test_absent_operands_and_results_that_are_inputs():
    nodes = [node("Add", ["a", "a"], ["twice"]), node("Clip", ["twice", "low"], ["b"])]
    three = function("Three", nodes, ["a", "low"], ["twice", "b", "a"])
    y, z = run(model([call("Three", ["x"], ["", "y", "z"])], [three], "yz"), x=X)
    same(y, 2 * X)
    same(z, X)


def test_overloads_and_opsets():
    old = function("F", [node("Unsqueeze", ["a"], ["b"], axes=[0])], opset=11, overload="old")
    new = function("F", [node("Relu", ["a"], ["b"])])
    calls = [call("F", ["x"], ["y"], overload="old"), call("F", ["x"], ["z"])]
    y, z = run(model(calls, [old, new], "yz"), x=X)
    same(y, X[None])
    same(z, np.maximum(X, 0))


def test_graphs_keep_the_names_of_their_own_scope():
    own = graph([node("Add", ["a", "a"], ["x"])], [], ["x"])
    choice = refer(
        node("If", ["go"], ["b"], then_branch=own), "else_branch", "other", AttributeProto.GRAPH
    )
    pick = function("Pick", [choice], ["a", "go"], attributes=["other"])
    callers = graph([node("Mul", ["x", "x"], ["a"])], [], ["a"])
    inputs = [port("x"), port("go", [], TensorProto.BOOL)]
    path = save(graph([call("Pick", ["x", "go"], ["y"], other=callers)], inputs), [pick])
    same(run(path, x=X, go=True)[0], 2 * X)
    same(run(path, x=X, go=False)[0], X * X)


def test_limits():
    start = [call("F0", ["x"], ["y"])]
    last = [node("Relu", ["a"], ["b"])]
    loop = [function("F0", [call("F1")]), function("F1", [call("F0")])]
    refused("function F0 calls itself", "eval", model(start, loop))
    chain = [function(f"F{i}", [call(f"F{i + 1}")] if i < 99 else last) for i in range(100)]
    refused("nest more than 64 deep", "eval", model(start, chain))
    doubling = [
        function(f"F{i}", [call(f"F{i + 1}", "a", "t"), call(f"F{i + 1}", "t")] if i < 40 else last)
        for i in range(41)
    ]
    refused("expand to more than", "eval", model(start, doubling), **limited(DATA=1 << 30, CPU=20))
    long = graph([node("Relu", ["a"], [f"t{i}"]) for i in range(20000)], [], ["t0"])
    branching = function("F0", [node("If", ["a"], ["b"], then_branch=long, else_branch=long)])
    calls = [call("F0", ["x"], [f"y{i}"]) for i in range(999)]
    cap = limited(DATA=512 << 20, CPU=20)
    refused("expand to more than", "eval", model(calls, [branching], ["y0"]), **cap)
    refused("only 1 inputs", "eval", model([call("F0", "xx", "y")], [function("F0", last)]))


main(globals())
