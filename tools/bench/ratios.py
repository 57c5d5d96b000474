# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The table that `make bench` ends with. Usage: ratios.py FILE

Each benchmark appends its rows to the file $SLUICE_BENCH_RATIOS, if that is set, with tabs between
the fields of Row.
"""

import os
import sys
from pathlib import Path
from typing import NamedTuple


class Row(NamedTuple):
    interface: str
    case: str
    peer: str
    threads: int
    ratio: float  # the peer's cost over Sluice's
    target: float  # 0 if there is none

    def record(self) -> None:
        if path := os.environ.get("SLUICE_BENCH_RATIOS"):
            with Path(path).open("a") as file:
                print(*self, sep="\t", file=file)


def read(path: Path) -> list[Row]:
    lines = (line.split("\t") for line in path.read_text().splitlines())
    return [Row(f[0], f[1], f[2], int(f[3]), float(f[4]), float(f[5])) for f in lines]


def show(*cells: str) -> None:
    print("{:<14}{:<46}{:<19}{:>9}{:>10}{:>8}  {}".format(*cells).rstrip())


def main(path: str) -> None:
    cases: dict[tuple[str, str, str], dict[int, Row]] = {}
    for row in read(Path(path)):
        cases.setdefault(row[:3], {})[row.threads] = row
    print("\nThe peer's time or memory, as a multiple of Sluice's\n")
    show("interface", "case", "peer", "1 thread", "2 threads", "target", "")
    for key, rows in sorted(cases.items(), key=lambda item: item[0][0].lower()):
        ratios = [f"{rows[threads].ratio:.2f}" if threads in rows else "" for threads in (1, 2)]
        target = max(row.target for row in rows.values())
        missed = any(row.ratio < row.target for row in rows.values())
        show(*key, *ratios, f"{target:.3g}" if target else "", "MISSED" * missed)


if __name__ == "__main__":
    main(*sys.argv[1:])
