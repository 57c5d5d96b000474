# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The memory that a model needs, from the planner that would run it."""

from __future__ import annotations

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Literal

from sluice import _native
from sluice.errors import check_names
from sluice.options import Model, Size, native_options


@dataclass(frozen=True, repr=False)
class Report:
    """Prints as a table, and shows the memory map in a notebook."""

    device_bytes: int  # the peak, in whole pages, of the plan chosen under the limit
    weight_bytes: int
    activation_bytes: int
    workspace_bytes: int
    io_bytes: int
    minimum_bytes: int  # the lowest limit that runs
    limit_bytes: int
    available_bytes: int  # the limit, less the weights
    streamed_bytes: int  # weights that stay in their files, and are read in each run
    fits: bool
    certainty: Literal["exact", "upper_bound", "no_bound"]
    uncertain_at: str | None  # unless the figures are exact, the node that is the reason
    output_shapes: list[tuple[int, ...] | None]
    _handle: _native.Report = field(compare=False)

    def __repr__(self) -> str:
        return _native.report_text(self._handle, False).rstrip("\n")

    def html(self) -> str:
        """A self-contained page with the memory map."""
        return _native.report_text(self._handle, True)

    def _repr_html_(self) -> str:
        # The frame keeps the page's style and script apart from the notebook's.
        return (
            f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(self.html())}" '
            'title="Memory map" style="width:100%;height:48em;border:0"></iframe>'
        )


def evaluate(
    model: Model,
    shapes: Mapping[str, Sequence[int]] | None = None,
    *,
    dims: Mapping[str, int] | None = None,
    memory_limit: Size | None = None,
    device: str | None = None,
    threads: int | None = None,
    platform: str | PathLike[str] = "host",
) -> Report:
    """Plans the model without loading its weights. Not fitting is not an error.

    `shapes` gives whole inputs their shapes, and `dims` symbolic dimensions their sizes.
    """
    graph = _native.load(model)
    names = [name for name, _, _ in _native.ports(graph, False)]
    shapes = shapes or {}
    check_names("input", shapes, names)
    given = [tuple(shapes[name]) if name in shapes else None for name in names]
    options = native_options(device, threads, memory_limit)
    return Report(**_native.evaluate(graph, given, list((dims or {}).items()), options, platform))
