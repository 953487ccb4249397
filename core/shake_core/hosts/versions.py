"""Asking a host's program for its version."""

import re
import shutil
from collections.abc import Mapping

_VERSION = re.compile(r"\d+\.\d+\.\d+[\w.+-]*")
_SECONDS = 30


def program_version(program: str, environment: Mapping[str, str] | None = None) -> str | None:
    """None if the program is not on the PATH, and empty if it does not tell."""
    import subprocess

    if not (path := shutil.which(program)):
        return None
    try:
        done = subprocess.run(
            [path, "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=environment,
            timeout=_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    # A program that crashes prints the version of its interpreter.
    found = not done.returncode and _VERSION.search((done.stdout + done.stderr).decode(errors="replace"))
    return found[0] if found else ""


def release(version: str) -> tuple[int, ...]:
    """The three leading numbers, for comparing. A pre-release counts as its release."""
    return tuple(map(int, re.findall(r"\d+", version)[:3]))
