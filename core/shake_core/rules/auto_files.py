"""Which files a tool call reads, writes or edits, going by its name and arguments."""

import posixpath
import re
from collections.abc import Mapping
from enum import Enum
from functools import lru_cache
from typing import Any

from msgspec import Struct

from shake_core.model.context import Part
from shake_core.rules.tools import arguments, plain_name


class Use(Enum):
    READ = "read"
    """The file's text is in the result."""
    WRITE = "write"
    """The file's text is in the call."""
    EDIT = "edit"


class Touch(Struct, frozen=True, gc=False):
    use: Use
    path: str


_USES = {
    name: use
    for use, names in {
        Use.READ: "read readfile view viewfile",
        Use.WRITE: "write writefile create",
        Use.EDIT: "edit editfile multiedit notebookedit strreplace insert",
    }.items()
    for name in names.split()
}
_PATH_KEYS = ("file_path", "filePath", "path", "notebook_path")
# A patch may stand inside a script's string, where its line breaks are still escaped.
_PATCHED = re.compile(r"\*\*\* (Add|Update) File: (.+?)(?:\\+[rn]|[\r\n]|$)")
_PRINTED = re.compile(
    r"""(?:^|[;&("'`\n]|\\n)\s*(?:cat|nl|head|tail|sed\ -n)
    (?:\s+(?:-[a-zA-Z]*\d*|\+?\d+|\\?["']?\d[\d,;$p]*p\\?["']?))*  # Options and line numbers.
    \s+\\?["']?([\w.~/][\w.~/@+\[\]-]*)""",
    re.VERBOSE,
)
_COMMAND_WIDTH = 2000


@lru_cache(maxsize=4096)
def touches(call: Part, cwd: str) -> tuple[Touch, ...]:
    """Paths are made absolute where the folder is known, so that two spellings of one file are equal."""
    fields = arguments(call)
    folder = _joined(cwd, fields["workdir"]) if isinstance(fields.get("workdir"), str) else cwd
    return tuple(dict.fromkeys(Touch(use, _joined(folder, path)) for use, path in _uses(call, fields)))


def _uses(call: Part, fields: Mapping[str, Any]) -> list[tuple[Use, str]]:
    if path := next((fields[key] for key in _PATH_KEYS if isinstance(fields.get(key), str)), None):
        # An editor tool that does everything takes the action as an argument.
        use = _USES.get(plain_name(call.name)) or _USES.get(plain_name(str(fields.get("command"))[:20]))
        return [(use, path)] if use else []
    if patched := _PATCHED.findall(call.text):
        return [(Use.WRITE if action == "Add" else Use.EDIT, path) for action, path in patched]
    return [(Use.READ, path) for path in _PRINTED.findall(call.text[:_COMMAND_WIDTH])]


def _joined(folder: str, path: str) -> str:
    folder, path = folder.replace("\\", "/"), path.replace("\\", "/")
    return posixpath.normpath(path if path[1:2] == ":" else posixpath.join(folder, path))
