"""What can be told about Codex's open interfaces from outside, since its daemon says nothing of them."""

import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

_MORE_THAN_TEXT = re.compile(r"\[(?:Image|Audio|File) #\d+\]|(?:^|\s)[$@][A-Za-z]")
_JUST_STARTED_SECONDS = 120
_CLOCK_STEP = 8
"""Linux notes a terminal's input only once in this many seconds."""
_PAUSE_SECONDS = 2


def is_plain_text(prompt: str, folder: Path) -> bool:
    """A hook is not told of attachments and mentions, but the text shows them. Only images that were given on
    the command line leave no trace in it.
    """
    started = [
        each for each in _interfaces(folder) if each["create_time"] > time.time() - _JUST_STARTED_SECONDS
    ]
    words = (word for each in started for word in each["cmdline"])
    return not _MORE_THAN_TEXT.search(prompt) and not any(
        word.startswith(("-i", "--image")) for word in words
    )


def terminals(folder: Path) -> list[str]:
    return [each["terminal"] for each in _interfaces(folder)]


def may_be_typing(terminals: Iterable[str]) -> bool:
    """An interface drops the keys that come during a reload."""
    for terminal in terminals:
        with suppress(OSError):
            last_key_by = (Path(terminal).stat().st_atime // _CLOCK_STEP + 1) * _CLOCK_STEP
            if time.time() < last_key_by + _PAUSE_SECONDS:
                return True
    return False


def _interfaces(folder: Path) -> Iterator[dict[str, Any]]:
    """Codex's processes that have a terminal and use this folder."""
    for process in psutil.process_iter(["name"]):
        if "codex" in (process.info["name"] or ""):
            with suppress(psutil.Error):
                found = process.as_dict(["cmdline", "create_time", "terminal", "environ"])
                if all(found.values()) and _folder_in(found["environ"]) == folder.resolve():
                    yield found


def _folder_in(environment: dict[str, str]) -> Path:
    return Path(environment.get("CODEX_HOME") or Path(environment.get("HOME", ""), ".codex")).resolve()
