"""Running a command in a process that is killed, or whose disk fills up, at a chosen step."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path


def run_with_fault(fault, step, log, *command):
    """`step` is "write", for halfway through the batch, or the number of a step that changes a file."""
    arguments = [sys.executable, __file__, fault, str(step), command[0], str(log), *command[1:]]
    return subprocess.run(arguments, capture_output=True, text=True, stdin=subprocess.DEVNULL)


def killed_at(step, log, *command):
    return run_with_fault("kill", step, log, *command).returncode == -signal.SIGKILL


def _main(fault, step, *command):
    from shake_tui.cli import main

    size, steps = Path(command[1]).stat().st_size, 0

    def strike():
        if fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        print("struck", flush=True)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def counted(real):
        def call(*arguments, **options):
            nonlocal steps
            steps += 1
            if step == str(steps):
                strike()
            return real(*arguments, **options)

        return call

    def write(descriptor, data, real=os.write):
        if step == "write" and os.fstat(descriptor).st_size == size:
            real(descriptor, data[: len(data) // 2])
            strike()
        return real(descriptor, data)

    os.write = write
    for name in ("fsync", "link", "replace", *["unlink"] * (fault == "kill")):
        setattr(os, name, counted(getattr(os, name)))
    sys.exit(main(command))


if __name__ == "__main__":
    _main(*sys.argv[1:])
