"""A core that fails on cue."""

import json
import re
import sys

FAULTY_CORE = """
import os, signal, sys, time
from pathlib import Path
from shake_core.serve import __main__, protocol

def die(): os.kill(os.getpid(), signal.SIGKILL)
def wait_for(name):
    Path("waiting").touch()
    while not Path(name).exists(): time.sleep(0.02)
def answer(self, question, real=protocol.Core.answer):
    if (fault := Path("fault-" + question["op"])).exists():
        code = fault.read_text()
        fault.unlink()
        exec(code)
    return real(self, question)

protocol.Core.answer = answer
__main__.main()
"""


def swap_core(dsh, timeout=60_000):
    """Have the bridge start a core that runs the code in the file `fault-OP`, once, before it answers."""
    text = dsh.patch.read_text()
    (command,) = map(json.loads, re.findall(r"command: (.*)", text))
    faulty = [sys.executable, "-c", FAULTY_CORE, *command[command.index("shake_core.serve") + 1 :]]
    dsh.patch.write_text(
        text.replace(json.dumps(command), f"{json.dumps(faulty)}\n        timeoutMs: {timeout}")
    )
