"""How a host calls back into shake."""

import sys

from shake_core.store.home import Home

MODULE = "shake_core.serve"

TOOL_DESCRIPTION = (
    "Read one page of text that was removed from this conversation to save context. Pass the ref from a "
    "placeholder or a digest line. offset and limit count characters; continue from nextOffset until done."
)
TOOL_PARAMETERS = {
    "type": "object",
    "required": ["ref"],
    "properties": {
        "ref": {"type": "string", "description": "A ref that starts with shake:1:"},
        "offset": {"type": "integer", "description": "Where to start; 0 by default."},
        "limit": {"type": "integer", "description": "The most characters to return."},
    },
}


def core_command(home: Home, *arguments: str) -> list[str]:
    """The interpreter's path outlives an upgrade of shake. The folders are spelled out because hosts start
    it with an environment of their own, and -P keeps the project's files from being imported.
    """
    return [
        sys.executable,
        "-P",
        "-m",
        MODULE,
        str(home.config_file),
        str(home.data),
        str(home.cache),
        *arguments,
    ]


def plugin_config(home: Home) -> dict[str, object]:
    return {
        "command": core_command(home),
        "requests": str(home.requests),
        "tool": {"name": "shake_read", "description": TOOL_DESCRIPTION, "parameters": TOOL_PARAMETERS},
    }
