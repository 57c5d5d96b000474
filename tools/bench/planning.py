# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""What planning, memory limits and loading cost: each row is a figure and its bound."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import cases
import numpy as np
import zoo
from command import command, shapes
from models import rested
from paired import compare
from ratios import Row
from runner import Sluice, library, ort_session

MIB = 1 << 20
missed: list[str] = []


def row(label: str, value: float, unit: str, most: float | None = None) -> None:
    verdict = "MISSED" if most is not None and value > most else ""
    bound = "" if most is None else f"at most {most:.4g}"
    print(f"{label:<60}{value:>9.3g} {unit:<6}{bound:<15}{verdict}".rstrip(), flush=True)
    missed.extend([label] if verdict else [])


def memory_of(key: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(key)) / 1024


def in_child(function: Callable[..., object], *args: object) -> Any:
    """Calls it in a new process, whose memory and caches are its own."""
    line = [sys.executable, __file__, "--child", function.__name__, json.dumps(args)]
    return json.loads(subprocess.check_output(line))


def evaluation() -> None:
    huge = cases.made("huge", partial(zoo.hollow, side=16384, layers=100))
    report = command("eval", huge)
    row("eval, 100 GiB of weights: time", report["seconds"], "s", 1)
    row("eval, 100 GiB of weights: peak RSS", report["rss"], "MiB", 100)
    paths = [cases.chain(nodes, 1 << 16, False)[0] for nodes in (10_000, 100_000)]
    pairs = [[command("eval", path)["seconds"] for path in paths] for _ in range(5)]
    row("eval, 100,000 nodes", median(large for _, large in pairs), "s")
    row("eval, 100,000 nodes over 10,000", median(b / a for a, b in pairs), "times", 15)


def sweep(lengths: Sequence[int], limit: int) -> dict[str, Any]:
    """Runs MiniLM at each length, as the first time and again. Memory is beyond a tiny model's."""
    Sluice(*cases.encoder(1, 8, 2, 4), 1)()
    before = memory_of("VmRSS")
    ours = Sluice(*cases.minilm(1, lengths[0]), 1, memory_limit=limit)
    ours()
    ratios = []
    for length in lengths[1:]:
        feeds = cases.minilm(1, length)[1]
        times = [time.perf_counter()]
        for call in partial(ours.feed, feeds), ours, ours:
            call()
            times.append(time.perf_counter())
        ratios.append((times[2] - times[0]) / (times[3] - times[2]))
    return {"held": memory_of("VmRSS") - before, "peak": memory_of("VmHWM") - before, "new": ratios}


def lengths() -> None:
    cases.encoder(1, 8, 2, 4)
    alone, every = in_child(sweep, [256], 0), in_child(sweep, list(range(1, 257)), 0)
    row(
        "MiniLM, lengths 1 to 256: RSS over that of 256",
        every["held"] / alone["held"],
        "times",
        1.1,
    )
    row("  a new length over a repeated one: median", median(every["new"]), "times", 2)
    row("  the same, over lengths up to 16", median(every["new"][:15]), "times", 2)
    limited = in_child(sweep, list(range(1, 257)), 24 * MIB)
    row("  growth of peak RSS, under a 24 MiB limit", limited["peak"], "MiB", 24 + 16)


def limits() -> None:
    tiny = command("run", *shapes(cases.encoder(1, 8, 2, 4)))["rss"]
    report = command("eval", cases.chain(8, 1 << 24)[0])
    used = report["activation_bytes"] + report["workspace_bytes"]
    row("chain of 8, 16M f32: intermediates", used / MIB, "MiB", 1)
    limited: dict[str, tuple[Callable[[], cases.Case] | None, int, float | None]] = {
        "super_resolution_10": (cases.folders().get("super_resolution_10"), 8, 1.15),
        "resnet50, batch 16": (partial(cases.image_model, "resnet50", 16), 0, 1.15),
        "MiniLM, 8 x 128": (partial(cases.minilm, 8, 128), 24, 1.5),
        "vgg19": (partial(cases.image_model, "vgg19"), 64, None),
    }
    for name, (make, limit, most) in limited.items():
        if not make:
            print(f"{name}: skipped, as SLUICE_TEST_DATA lacks it")
            continue
        case = make()
        report = command("eval", *shapes(case))
        others = report["weight_bytes"] + report["workspace_bytes"] + report["io_bytes"]
        limit_bytes = limit * MIB or others + 28 * MIB
        option = f"--memory-limit={limit_bytes}"
        ours, whole = Sluice(case[0], case[1], 0, memory_limit=limit_bytes), Sluice(*case, 0)
        ours()
        whole()
        np.testing.assert_allclose(ours.outputs()[0], whole.outputs()[0], rtol=1e-3, atol=1e-4)
        slowdown = 1 / compare(rested(ours), rested(whole), 5).speedup
        row(f"{name} under {limit_bytes // MIB} MiB: time over unlimited", slowdown, "times", most)
        activations = command("eval", *shapes(case), option)["activation_bytes"] / MIB
        row("  activations", activations, "MiB", None if limit else 28)
        rss = command("run", *shapes(case), option)["rss"] - tiny
        row("  peak RSS beyond a tiny model's", rss, "MiB", limit_bytes / MIB + 16)


def first_result(peer: str, path: str, inputs: str) -> list[float]:
    """Seconds from opening the model, and the growth of peak RSS."""
    feeds = dict(np.load(inputs))
    library()  # as the peer's is by its import
    before, start = memory_of("VmRSS"), time.perf_counter()
    if peer == "ORT":
        session = ort_session(Path(path), 2)
        session.run(None, feeds)
    else:
        ours = Sluice(Path(path), feeds, 2)
        ours()
    return [time.perf_counter() - start, memory_of("VmHWM") - before]


def loading() -> None:
    for name, (path, feeds) in cases.chosen(cases.usual(), ()):
        with tempfile.NamedTemporaryFile(suffix=".npz") as inputs:
            np.savez(inputs.name, allow_pickle=False, **feeds)
            rounds = np.array(
                [
                    [
                        in_child(first_result, peer, str(path), inputs.name)
                        for peer in ("Sluice", "ORT")
                    ]
                    for _ in range(5)
                ]
            )
        seconds, rss = np.median(rounds[:, 0] / rounds[:, 1], axis=0)
        label = f"{name}: first result in {np.median(rounds[:, 0, 0]) * 1e3:.0f} ms, over ORT's"
        row(label, seconds, "times", 0.5)
        Row("graph API", f"{name}: first result", "ORT", 2, 1 / seconds, 1 / 0.5).record()
        if sum(file.stat().st_size for file in path.parent.glob(f"{path.name}*")) > 80 * MIB:
            row("  peak RSS over ORT's", rss, "times", 0.6)
            Row("graph API", f"{name}: peak RSS", "ORT", 2, 1 / rss, 1 / 0.6).record()


def sharing() -> None:
    case = cases.minilm()
    ours = Sluice(*case, 2)
    ours()
    time.sleep(0.05)
    start = time.process_time()
    time.sleep(0.5)
    row("an idle session: CPU time in half a second", (time.process_time() - start) * 1e3, "ms", 1)

    def together(threads: int) -> float:
        line = [cases.BUILD / "sluice", "run", *shapes(case), "--repeat=40", f"--threads={threads}"]
        start = time.perf_counter()
        for process in [
            subprocess.Popen(list(map(str, line)), stdout=subprocess.DEVNULL) for _ in "ab"
        ]:
            if process.wait():
                sys.exit("sluice run failed")
        return time.perf_counter() - start

    slowdown = 1 / compare(partial(together, 2), partial(together, 1), 3).speedup
    row("two processes of 2 threads: time over 1 thread each", slowdown, "times", 1.25)


def main() -> int:
    if sys.argv[1:2] == ["--child"]:
        print(json.dumps(globals()[sys.argv[2]](*json.loads(sys.argv[3]))))
        return 0
    for part in evaluation, lengths, limits, loading, sharing:
        if any(fnmatch(part.__name__, pattern) for pattern in sys.argv[1:] or ["*"]):
            part()
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
