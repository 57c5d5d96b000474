# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""`sluice run` beside ONNX Runtime: the latency that it reports, on its own seeded inputs."""

import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from typing import Any

import cases
from models import LEAST, rested
from paired import Table, compare
from runner import Ort

# With the runs in a round.
MODELS = {
    "encoder, 1 x 32, 8 tokens": (partial(cases.encoder, 1, 32, 2, 8), 1000),
    "squeezenet": (partial(cases.image_model, "squeezenet"), 10),
    "resnet50, batch 4": (partial(cases.image_model, "resnet50", 4), 2),
}


def command(*args: object) -> dict[str, Any]:
    """The command's JSON, with its wall time and its peak RSS in MiB."""
    with tempfile.NamedTemporaryFile("r") as usage:
        start = time.perf_counter()
        prefix = ["/usr/bin/time", "--format=%M", "--output", usage.name, cases.BUILD / "sluice"]
        done = subprocess.run(
            list(map(str, [*prefix, *args, "--json"])), capture_output=True, check=True
        )
        seconds = time.perf_counter() - start
        return {**json.loads(done.stdout), "seconds": seconds, "rss": int(usage.read()) / 1024}


def shapes(case: cases.Case) -> list[object]:
    return [case[0], *(f"--shape={n}={'x'.join(map(str, a.shape))}" for n, a in case[1].items())]


def latency(case: cases.Case, threads: int, runs: int) -> float:
    report = command("run", *shapes(case), f"--threads={threads}", f"--repeat={runs}")
    return float(report["latency_ms"]["min"]) / 1e3


def main() -> int:
    missed = []
    for threads in 1, 2:
        table = Table("command", threads)
        for name, (make, runs) in MODELS.items():
            case = make()
            ours = partial(latency, case, threads, runs)
            table.add(name, compare(ours, rested(Ort(*case, threads))), LEAST)
        missed += table.missed
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
