"""What a tool call is about, going by its name and arguments."""

import re
from functools import lru_cache

from shake_core.model.context import Part
from shake_core.model.records import parse
from shake_core.model.text import clip
from shake_core.rules.reasons import Reason

READ_TOOL = "shake_read"

_SUBJECT_KEYS = (
    *("command", "cmd", "pattern", "file_path", "filePath", "path", "notebook_path"),
    *("url", "query", "skill", "name", "ref", "description", "prompt", "code"),
)
_HOLDS = {
    name: reason
    for reason, names in {
        Reason.SKILL: "skill loadskill useskill slashcommand",
        Reason.PLAN: "plan enterplanmode exitplanmode updateplan getgoal",
        Reason.REPORT: "task agent taskoutput agentoutputtool subagent subagentfork workflow waitagent",
        Reason.ANSWER: "askuserquestion askuser question requestuserinput",
    }.items()
    for name in names.split()
}
_WRITERS = {"write", "edit", "multiedit", "applypatch"}
_INSTRUCTIONS = re.compile(r"(?<![\w.-])(?:SKILL|AGENTS|CLAUDE)\.md\b", re.IGNORECASE)
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)$", re.MULTILINE)


def short_name(name: str) -> str:
    """A tool's name without its MCP prefix."""
    return name.rpartition("__")[2]


@lru_cache(maxsize=512)
def _plain(name: str) -> str:
    """The short name without case or separators."""
    return re.sub(r"[_-]", "", short_name(name).lower())


def reads_back(call: Part | None) -> bool:
    """Whether the call is `shake_read`, or a script that calls it."""
    name = _plain(call.name) if call else ""
    return name == "shakeread" or (name == "runcode" and call is not None and READ_TOOL in call.text)


def hold_reason(call: Part | None) -> Reason | None:
    """Why this call's result is kept unless the user selects it."""
    if call is None:
        return None
    name = _plain(call.name)
    if name not in _HOLDS and name not in _WRITERS and ".md" in call.text:
        return Reason.SKILL if _INSTRUCTIONS.search(_subject(call.text, every=True)) else None
    return _HOLDS.get(name)


def subject(call: Part, width: int = 120) -> str:
    """The command, path or query, on one line."""
    return clip(_subject(call.text), width)


def result_label(call: Part | None) -> str:
    return f"{call.name} {subject(call)}".strip() if call else "tool result"


def _subject(arguments: str, *, every: bool = False) -> str:
    try:
        fields = parse(arguments) if arguments.lstrip().startswith("{") else None
    except (ValueError, RecursionError):
        fields = None
    if fields is None:
        return ", ".join(_PATCHED_FILE.findall(arguments)) or arguments
    found = []
    for key in _SUBJECT_KEYS:
        value = fields.get(key)
        if isinstance(value, list):
            value = " ".join(map(str, value[2:] if value[1:2] in (["-c"], ["-lc"]) else value))
        if value and isinstance(value, str):
            if not every:
                return value
            found.append(value)
    return "\n".join(found) or next((value for value in fields.values() if isinstance(value, str)), "")
