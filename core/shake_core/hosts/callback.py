"""How a host calls back into shake, and the tools that it offers its model."""

import sys
from pathlib import Path

from shake_core.hosts.host import Host
from shake_core.model.language import tr
from shake_core.model.records import Record
from shake_core.store.config import reading_settings
from shake_core.store.home import Home

MODULE = "shake_core.serve"

_READ = (
    "Read text or an image that was removed from this conversation to save context. Pass the ref from a "
    "placeholder, a digest line or shake_find. A page is {usual} characters, or up to {most} with limit; "
    "go on from nextOffset until done. To get to one detail, call shake_find instead of paging. This is the "
    "text as it was then: if you need a file as it is now, for example to edit it, read the file again."
)
_FIND = (
    "Search everything that was removed from this conversation: tool results, the arguments of your calls, "
    "code and thinking. The query is one piece of plain text, matched exactly but for case, with no regular "
    "expressions and no keyword search, so give a short, rare string that the text would hold. Returns up to "
    "20 matches as {ref, label, offset, excerpt}, newest first, and in `more` how many were left out. The "
    "fewer the matches, the longer the excerpts. Pass a match's ref and offset to shake_read to read on. An "
    "empty query lists what was removed last. For a file as it is now, read the file again."
)


def tools(home: Home) -> list[Record]:
    """Each with its `name`, `description` and `parameters`."""
    settings = reading_settings(home.config_file)
    most = settings.read_max_limit
    return [
        _tool(
            "shake_read",
            _READ.format(usual=settings.read_default_limit, most=most),
            ref=("string", "A ref that starts with shake:1:"),
            offset=("integer", "The character to start at; 0 by default."),
            limit=("integer", f"How many characters to return, from 1 to {most}."),
        ),
        _tool(
            "shake_find",
            _FIND,
            query=("string", "The text to look for, of at most 500 characters."),
            ref=("string", "Look only in this ref."),
        ),
    ]


def _tool(name: str, description: str, **arguments: tuple[str, str]) -> Record:
    """Only the first argument is required."""
    properties = {key: {"type": kind, "description": text} for key, (kind, text) in arguments.items()}
    parameters = {"type": "object", "required": list(arguments)[:1], "properties": properties}
    return {"name": name, "description": description, "parameters": parameters}


def core_command(home: Home, *arguments: str) -> list[str]:
    """The interpreter's path outlives an upgrade of shake. The folders are spelled out because hosts start
    it with an environment of their own, and -P keeps the project's files from being imported.
    """
    folders = map(str, (home.config_file, home.data, home.cache))
    return [sys.executable, "-P", "-m", MODULE, *folders, *arguments]


def shim_config(home: Home, host: Host, folder: Path) -> Record:
    """All that a shim needs to know before its core is up, or when that has died."""
    return {
        "format": 2,
        "command": core_command(home, "live", host.name, str(folder)),
        "requests": str(home.requests),
        "tools": tools(home),
        "description": tr("Swap old bulk for placeholders that can be read back"),
        "hint": "[deep | undo | cancel | status | auto on | auto off | review]",
        "dead": host.labelled(
            tr(
                "Not working ({cause}), so the session goes on as it is. `shake status` tells what is wrong.",
                cause="{cause}",
            )
        ),
        "late": tr("it took too long"),
    }
