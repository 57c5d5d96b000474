# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Has the tree's Makefile build a wheel's native files, in $SLUICE_BUILD or else in build/."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class MakeHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        top = Path(self.root).parent.parent
        build = os.environ.get("SLUICE_BUILD", "build")
        make = ["make", "python", f"O={build}", f"EXTENSION_PYTHON={sys.executable}"]
        if subprocess.run(make, cwd=top).returncode:
            sys.exit("Sluice did not build. tools/setup, in its sources, installs what that needs.")
        files = {path: f"sluice/{path.name}" for path in (top / build).glob("python/sluice/*.so*")}
        build_data["force_include"] |= {str(path): name for path, name in files.items()}
        if notices := os.environ.get("SLUICE_NOTICES"):
            build_data["force_include"][notices] = "sluice.libs/licenses"
        build_data["pure_python"] = False
        build_data["tag"] = f"cp311-abi3-{sysconfig.get_platform().replace('-', '_')}"
