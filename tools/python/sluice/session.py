# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Running a model, with the interface of ONNX Runtime's InferenceSession."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from sluice import _native
from sluice.errors import InvalidArgument, check_names
from sluice.options import (
    Model,
    Provider,
    SessionOptions,
    Size,
    check_providers,
    get_available_providers,
    native_options,
)

_ONNX_TYPES = {
    "f16": "float16",
    "f32": "float",
    "f64": "double",
    "bf16": "bfloat16",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}


class NodeArg(NamedTuple):
    """An input or an output, as the model declares it."""

    name: str
    type: str  # such as "tensor(float)"
    shape: list[int | str | None]  # sizes, symbols, and None for neither


class InferenceSession:
    """A model, with the threads and memory that run it. Any threads may call it at once.

    The weights are loaded by the first run, since the limit and the inputs' shapes decide which of
    them stay on the device.
    """

    def __init__(
        self,
        path_or_bytes: Model,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: object = None,
        *,
        memory_limit: Size | None = None,
        device: str | None = None,
        threads: int | None = None,
    ) -> None:
        if providers:
            check_providers(providers)
        if sess_options and threads is None:
            threads = sess_options.intra_op_num_threads
        self._graph = _native.load(path_or_bytes)
        self._inputs = tuple(port.name for port in self.get_inputs())
        self._outputs = {port.name: i for i, port in enumerate(self.get_outputs())}
        options = native_options(device, threads, memory_limit)
        self._session = _native.create_session(self._graph, self._inputs, options)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, object],
        run_options: None = None,
    ) -> list[NDArray[Any]]:
        """The named outputs, or all of them. Inputs are arrays, DLPack tensors or lists."""
        if len(input_feed) != len(self._inputs):
            self._check_feed(input_feed)
        try:
            outputs = _native.run(self._session, input_feed)
            return [outputs[self._outputs[n]] for n in output_names] if output_names else outputs
        except KeyError as error:
            failure = error
        self._check_feed(input_feed)
        check_names("output", output_names or (), self._outputs)
        raise failure

    def get_inputs(self) -> list[NodeArg]:
        return self._ports(outputs=False)

    def get_outputs(self) -> list[NodeArg]:
        return self._ports(outputs=True)

    def get_providers(self) -> list[str]:
        return get_available_providers()

    @property
    def peak_bytes(self) -> int:
        """The most device memory held so far, as the device counts it."""
        return _native.peak_bytes(self._session)

    def _ports(self, outputs: bool) -> list[NodeArg]:
        return [
            NodeArg(name, f"tensor({_ONNX_TYPES.get(dtype, dtype)})", shape)
            for name, dtype, shape in _native.ports(self._graph, outputs)
        ]

    def _check_feed(self, feed: Mapping[str, object]) -> None:
        check_names("input", feed, self._inputs)
        if missing := [name for name in self._inputs if name not in feed]:
            raise InvalidArgument(f"the feed lacks the inputs {missing}")
