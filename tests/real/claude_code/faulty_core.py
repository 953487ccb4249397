"""The core, with a fault in its `run` whenever the file named first holds the name of one."""

import os
import signal
import sys
import time
from pathlib import Path

from shake_core.operations import live
from shake_core.serve.__main__ import main


def run(session, sound=live.run):
    fault = switch.read_text()
    if fault == "crash":
        sys.exit("the core fell over")
    if fault == "hang":
        time.sleep(600)
    if fault == "wait":
        switch.write_text("waiting")
        while switch.read_text():
            time.sleep(0.05)
    outcome = sound(session)
    if fault == "killed after writing":
        os.kill(os.getpid(), signal.SIGKILL)
    return outcome


if __name__ == "__main__":
    switch = Path(sys.argv.pop(1))
    live.run = run
    main()
