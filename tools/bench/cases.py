# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The whole models that are timed, with their inputs.

Beside those of zoo.py and MiniLM, they are the ONNX test-case folders in $SLUICE_TEST_DATA/models
and in $SLUICE_EXPORTS, which exports.py fills.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import zoo
from runner import Feeds

BUILD = Path(os.environ.get("SLUICE_BUILD", "build"))
IMAGE_MODELS = (
    "resnet50",
    "squeezenet",
    "shufflenet",
    "densenet121",
    "inception_v1",
    "inception_v2",
    "vgg19",
)
EXPORTS = ("vit-script", "distilgpt2-script")

Case = tuple[Path, Feeds]


def made(name: str, make: Callable[[Path], None]) -> Path:
    path = BUILD / "models" / f"{name}.onnx"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        make(partial_path := path.with_suffix(".part.onnx"))
        partial_path.rename(path)
    return path


def input_names(path: Path) -> list[str]:
    graph = onnx.load(path, load_external_data=False).graph
    weights = {tensor.name for tensor in graph.initializer}
    return [port.name for port in graph.input if port.name not in weights]


def with_noise(path: Path, *shape: int) -> Case:
    noise = np.random.default_rng(1).standard_normal(shape, np.float32)
    return path, {input_names(path)[0]: noise}


def image_model(name: str, batch: int = 1) -> Case:
    return with_noise(made(name, partial(zoo.light, name=name)), batch, 3, 224, 224)


def encoder(layers: int, width: int, heads: int, tokens: int) -> Case:
    make = partial(zoo.encoder, layers=layers, width=width, heads=heads)
    return with_noise(made(f"encoder-{layers}-{width}", make), 1, tokens, width)


def chain(length: int, elements: int, joinable: bool = True) -> Case:
    make = partial(zoo.chain, length=length, elements=elements, joinable=joinable)
    return with_noise(
        made(f"chain-{length}-{elements}{'' if joinable else '-apart'}", make), elements
    )


def minilm(batch: int = 1, tokens: int = 128) -> Case:
    ids = np.random.default_rng(1).integers(1000, 30000, (batch, tokens))
    feeds = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    return BUILD / "cache/minilm/model.onnx", feeds


def from_folder(folder: Path) -> Case:
    """With its last inputs, which for a decoder are those of one step."""
    path, data = folder / "model.onnx", max(folder.glob("test_data_set_*"))
    return path, {
        name: onnx.numpy_helper.to_array(onnx.load_tensor(data / f"input_{i}.pb"))
        for i, name in enumerate(input_names(path))
    }


def folders() -> dict[str, Callable[[], Case]]:
    data, exports = os.environ.get("SLUICE_TEST_DATA"), os.environ.get("SLUICE_EXPORTS")
    paths = sorted(path.parent for path in Path(data).glob("models/*/model.onnx")) if data else []
    paths += [Path(exports, name) for name in EXPORTS] if exports else []
    return {path.name: partial(from_folder, path) for path in paths}


def usual() -> dict[str, Callable[[], Case]]:
    cases: dict[str, Callable[[], Case]] = {n: partial(image_model, n) for n in IMAGE_MODELS}
    return {**cases, "encoder": partial(encoder, 6, 384, 12, 128), "minilm": minilm, **folders()}


def chosen(
    cases: dict[str, Callable[[], Case]], patterns: Sequence[str]
) -> Iterator[tuple[str, Case]]:
    for name, case in cases.items():
        if not patterns or any(fnmatch(name, pattern) for pattern in patterns):
            yield name, case()
