"""Running a command in a process that is killed, or whose disk fills up, at a chosen step."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path


def run_with_fault(fault, step, log, *command, batch_bytes=0):
    """`step` is "write" for halfway through the batch, "rename" or "renamed" for either side of the log's
    replacement, or the number of a step that changes a file. White space fills the batch up to `batch_bytes`.
    """
    arguments = [sys.executable, __file__, fault, step, batch_bytes, command[0], log, *command[1:]]
    return subprocess.run(list(map(str, arguments)), capture_output=True, text=True, stdin=subprocess.DEVNULL)


def killed_at(step, log, *command, batch_bytes=0):
    return run_with_fault("kill", step, log, *command, batch_bytes=batch_bytes).returncode == -signal.SIGKILL


def _fill_batches(size):
    from shake_core.operations import batch

    def padded(records, real=batch.encode_lines):
        # At random, so that a compressed batch has many blocks too.
        blanks = (os.urandom(size // len(records)).translate(b" \t" * 128) for _ in records)
        return b"".join(line + next(blanks) + b"\n" for line in real(records).splitlines())

    batch.encode_lines = padded


def _main(fault, step, batch_bytes, *command):
    from shake_tui.cli import main

    log = Path(command[1])
    size, steps = log.stat().st_size, 0
    if int(batch_bytes):
        _fill_batches(int(batch_bytes))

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

    def replace(source, target, real=os.replace):
        if step == "rename" and Path(target) == log:
            strike()
        real(source, target)
        if step == "renamed" and Path(target) == log:
            strike()

    os.write, os.replace = write, replace
    for name in ("fsync", "link", "replace", *["unlink"] * (fault == "kill")):
        setattr(os, name, counted(getattr(os, name)))
    sys.exit(main(command))


if __name__ == "__main__":
    _main(*sys.argv[1:])
