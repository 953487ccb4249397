"""Build large logs from real ones, time every interface, and print a Markdown table. Linux only."""

import argparse
import os
import platform
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmark import commands, live, screens
from tests.benchmark.bench import Bench

SECTIONS = {
    section.__name__: section
    for section in (
        *(commands.plans, commands.tools, commands.scaling),
        *(screens.frames, screens.huge, screens.keys, screens.picker),
        *(live.receipts, live.idling),
    )
}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmark", description=__doc__)
    parser.add_argument("sources", type=Path, metavar="FOLDER", help="a folder of real Claude Code logs")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--peer", type=Path, help="cozempic's program; by default it is installed afresh")
    arguments = parser.parse_args()
    print(platform.system(), platform.machine(), os.cpu_count(), "cores, Python", platform.python_version())
    print("\n| What | Host | Measured | Ratio |\n|---|---|---|---|")
    with TemporaryDirectory() as scratch:
        bench = Bench(
            Path(scratch), sorted(arguments.sources.glob("*.jsonl")), arguments.repeats, arguments.peer
        )
        for section in arguments.only:
            SECTIONS[section](bench)


if __name__ == "__main__":
    main()
