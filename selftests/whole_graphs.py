# SPDX-License-Identifier: GPL-2.0-only
"""Checks of a whole graph: its results against ONNX Runtime's, and its evaluation against a run."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
from differential import F32, evaluate
from onnx import numpy_helper, parser
from tap import sluice, sluice_json

RANDOM = np.random.default_rng(3)


def noise(*shape):
    return RANDOM.standard_normal(shape).astype(F32)


def parse(text, weights=None):
    model = parser.parse_model(f'<ir_version: 9, opset_import: ["": 17]> {text}')
    for name, array in (weights or {}).items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    return model


def traced_steps():
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    return [event for event in events if event["ph"] == "X" and event["tid"] == 0]


def traced_operators():
    return {op for step in traced_steps() for op in step["name"].split("+")}


def agrees(text, weights=None, **feeds):
    return model_agrees(parse(text, weights), feeds)


def model_agrees(model, feeds):
    """Checks a graph's results and memory, and returns its certainty and its steps' operators."""
    feeds = {name: np.asarray(array) for name, array in feeds.items()}
    data = Path("case/test_data_set_0")
    shutil.rmtree("case", ignore_errors=True)
    data.mkdir(parents=True)
    onnx.save(model, "case/model.onnx")
    for kind, arrays in ("input", feeds.values()), ("output", evaluate(model, feeds, False)):
        for i, array in enumerate(arrays):
            onnx.save_tensor(numpy_helper.from_array(array), data / f"{kind}_{i}.pb")
    assert "1 passed" in sluice("check", "case").stdout
    inputs = [f"--input={data}/input_{i}.pb" for i in range(len(feeds))]
    report = sluice_json("eval", "case/model.onnx", *inputs)
    run = sluice_json("run", "case/model.onnx", *inputs, "--trace=trace.json")
    if report["certainty"] == "exact":
        assert report["device_bytes"] == run["peak_device_bytes"]
    elif report["certainty"] == "upper_bound":
        assert report["device_bytes"] >= run["peak_device_bytes"]
        sluice("check", "case", f"--memory-limit={report['minimum_bytes']}")
    return report["certainty"], traced_operators()
