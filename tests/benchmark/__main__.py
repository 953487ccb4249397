"""Build logs, time every interface, and print a Markdown table. Linux only."""

import argparse
import os
import platform
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmark.cases import Benchmark
from tests.benchmark.running import cost_of

PEER = "cozempic==1.8.39"


def main():
    sections = ("plans", "screens", "huge", "keys", "reads", "picker", "scaling")
    parser = argparse.ArgumentParser(prog="python -m tests.benchmark", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=sections, default=sections)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--peer", type=Path, help=f"the program of {PEER}; by default it is installed afresh")
    parser.add_argument("--log", type=Path, help="a real Claude Code log of about 4 MB, to time as well")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder, peer = Path(scratch), arguments.peer
        if not peer and "plans" in arguments.only:
            subprocess.run([sys.executable, "-m", "venv", folder / "peer"], check=True)
            subprocess.run([folder / "peer/bin/pip", "install", "--quiet", PEER], check=True)
            peer = folder / "peer/bin/cozempic"
        benchmark = Benchmark(folder, peer, arguments.repeats)
        cost_of(
            [sys.executable, "-c", "import shake_tui.cli, shake_tui.ui.screens.flows, shake_tui.ui.app"],
            benchmark.env,
        )
        print(
            f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
            f"Python {platform.python_version()}\n"
        )
        print("| What | Host | Measured | Ratio | Target | Met |\n|---|---|---|---|---|---|")
        for section in arguments.only:
            getattr(benchmark, section)()
            if section == "plans" and arguments.log:
                benchmark.real_log(arguments.log)


if __name__ == "__main__":
    main()
