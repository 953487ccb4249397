"""Timing whole processes, with and without a terminal."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import termios
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_MEASURE = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)
sys.exit(os.waitstatus_to_exitcode(status))
"""
"""A child starts with its parent's peak memory, so the parent has to be small."""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def cost_of(command, env, stdin=b""):
    measured = [sys.executable, "-S", "-c", _MEASURE, *map(str, command)]
    done = subprocess.run(measured, env=env, input=stdin, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return Cost(*map(float, done.stdout.split()))


def peak_megabytes(command, env):
    """Of a program and its children together, with shared pages counted once. Sampling slows it down."""
    peak = 0
    with psutil.Popen(list(map(str, command)), env=env, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_full_info().pss for each in (process, *process.children())))
    return peak / 1e6


class Terminal:
    """A program on a pseudo-terminal."""

    def __init__(self, command, env, size=(120, 40), cwd=None):
        self._screen, inside = pty.openpty()
        fcntl.ioctl(inside, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
        self.started = time.perf_counter()
        self.output = b""
        env = {**env, "TERM": "xterm-256color"}
        self.process = subprocess.Popen(
            list(map(str, command)), env=env, cwd=cwd, stdin=inside, stdout=inside, stderr=inside
        )
        os.close(inside)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._screen)

    def read(self, seconds):
        """Whether anything arrived in time."""
        if select.select([self._screen], [], [], seconds)[0]:
            with suppress(OSError):
                self.output += os.read(self._screen, 1 << 16)
                return True
        return False

    def wait_for(self, *texts, since=0):
        """The seconds from the start until one of the texts is drawn."""
        while not any(text.encode() in self.output[since:] for text in texts):
            assert self.read(120), self.output[-2000:]
        return time.perf_counter() - self.started

    def settle(self, quiet=0.15):
        while self.read(quiet):
            pass

    def send(self, keys):
        os.write(self._screen, keys.encode())

    def latency(self, key, answer="\x1b"):
        """The seconds from a key to its answer, which by default is the next frame."""
        since, pressed = len(self.output), time.perf_counter() - self.started
        self.send(key)
        return self.wait_for(answer, since=since) - pressed

    def peak_megabytes(self):
        """Of the program and its children together."""
        family = [psutil.Process(self.process.pid), *psutil.Process(self.process.pid).children()]
        reports = (Path(f"/proc/{member.pid}/status").read_text() for member in family)
        return sum(int(report.partition("VmHWM:")[2].split()[0]) for report in reports) * 1024 / 1e6
