"""What a tool call is about, going by its name and arguments."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from shake_core.model.context import Part
from shake_core.model.records import parse
from shake_core.model.text import clip, printable

READ_TOOL = "shake_read"
FIND_TOOL = "shake_find"
OWN_TOOLS = frozenset({"shakeread", "shakefind"})
"""Their plain names."""

_END_LENGTH = 500
_SCRIPT_TOOLS = {"exec", "runcode"}
_PATH_KEYS = ("file_path", "filePath", "path", "notebook_path")
_SUBJECT_KEYS = (
    *("command", "cmd", "pattern", *_PATH_KEYS),
    *("url", "query", "skill", "name", "ref", "subject", "description", "prompt", "code"),
)
_LIST_KEYS = ("todos", "plan", "questions")
_WORD_BREAKS = re.compile(r"[_-]")
# Inside a script, a patch is a string whose line breaks are escaped.
_PATCHED_FILE = re.compile(r"\*\*\* (?:Add|Update|Delete) File: (.+?)(?:\n|\\n[-+@* ]|$)")
_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`[^`]*+`"""
_INNER_CALL = re.compile(r"\btools\.(\w+)\s*\(")
_INNER_SUBJECT = re.compile(rf"""\b(?:{"|".join(_SUBJECT_KEYS)})["']?\s*:\s*({_STRING})""")
_LEADING_CD = re.compile(r"""cd\s+["']?\.["']?\s*(?:&&|;)\s*""")


def short_name(name: str) -> str:
    """A tool's name without its MCP prefix."""
    return name.rpartition("__")[2]


@lru_cache(maxsize=512)
def plain_name(name: str) -> str:
    """The short name without case or separators, which is how the same tool differs between agents."""
    return _WORD_BREAKS.sub("", short_name(name).lower())


def arguments(call: Part) -> Mapping[str, Any]:
    """Empty unless they are a JSON object."""
    return _parsed(call.text)


@lru_cache(maxsize=4096)
def _parsed(text: str) -> Mapping[str, Any]:
    try:
        fields: Mapping[str, Any] = parse(text) if text.lstrip().startswith("{") else {}
    except (ValueError, RecursionError):
        return {}
    return fields


def script_of(call: Part) -> str:
    """The source of a call that runs a script which calls other tools; for any other call, nothing."""
    if plain_name(call.name) not in _SCRIPT_TOOLS:
        return ""
    source = fields.get("code") if (fields := arguments(call)) else call.text
    return source if isinstance(source, str) else ""


def tools_used(call: Part) -> list[str]:
    """The plain name of the call's tool, or those of the tools that its script calls."""
    if plain_name(call.name) in _SCRIPT_TOOLS and (inner := _INNER_CALL.findall(script_of(call))):
        return list(map(plain_name, inner))
    return [plain_name(call.name)]


def reads_back(call: Part | None) -> bool:
    """Whether the call is one of shake's own tools, or a script that calls one."""
    if call is None:
        return False
    script = script_of(call)
    return plain_name(call.name) in OWN_TOOLS or READ_TOOL in script or FIND_TOOL in script


def patched_files(text: str) -> list[str]:
    """The files that a patch in the `*** Begin Patch` format touches."""
    return list(dict.fromkeys(path.strip() for path in _PATCHED_FILE.findall(text)))


def targets(call: Part) -> list[str]:
    """Every command, path or query that the call names, the most telling first."""
    if script := script_of(call):
        return _script_targets(script)
    if not (fields := arguments(call)):
        return patched_files(call.text) or [call.text]
    found = [text for key in _SUBJECT_KEYS if key in fields and (text := _as_line(fields[key]))]
    if found and "*** Begin Patch" in found[0] and (files := patched_files(found[0])):
        return [f"patch {', '.join(files)}"]
    return found


def subject(call: Part, width: int = 120, cwd: str = "") -> str:
    """What the call is about, on one line, with paths relative to the project's folder."""
    return _shorten(long_subject(call, cwd), width)


@lru_cache(maxsize=4096)
def long_subject(call: Part, cwd: str) -> str:
    """The subject before it is cut to a width. Of a very long one it has only the two ends."""
    text = _relative(_about(call), cwd)
    if "pattern" in arguments(call):
        text = text.removesuffix(" .")  # A search of the whole project.
    if len(text) > 2 * _END_LENGTH:
        text = f"{text[:_END_LENGTH]} … {text[-_END_LENGTH:]}"
    # Decoding the arguments may have left half an emoji, which some hosts and providers reject.
    return printable(" ".join(text.split()))


def result_label(call: Part | None, cwd: str = "") -> str:
    return f"{call.name} {subject(call, cwd=cwd)}".strip() if call else "tool result"


def _about(call: Part) -> str:
    fields, found = arguments(call), targets(call)
    if script_of(call) or not fields:
        return "; ".join(found) if found != ["{}"] else ""
    if not found:
        return _other_fields(fields)
    path = next((_as_line(fields[key]) for key in _PATH_KEYS if key in fields), "")
    # A search is a pattern in a folder, and some editors take a verb as their command.
    about = f"{found[0]} {path}" if path and path != found[0] else found[0]
    if path and type(offset := fields.get("offset")) is int and offset > 1:
        return f"{about}:{offset}"
    return about


def _other_fields(fields: Mapping[str, Any]) -> str:
    """For arguments with no usual name: the first entry of a list of tasks or questions, or the values."""
    for key in _LIST_KEYS:
        if isinstance(entries := fields.get(key), list) and entries and isinstance(entries[0], dict):
            return next((value for value in entries[0].values() if isinstance(value, str)), "")
    texts = [value for value in fields.values() if isinstance(value, str) and value]
    if texts and (files := patched_files(texts[0])):
        return ", ".join(files)
    return " ".join(texts[:2] or [str(value) for value in fields.values() if type(value) is int][:1])


def _script_targets(script: str) -> list[str]:
    if files := patched_files(script):
        patch = [f"patch {', '.join(files)}"]
        script = re.sub(r"\*\*\* Begin Patch.*?(?:\*\*\* End Patch|\Z)", "", script, flags=re.DOTALL)
    else:
        patch = []
    literals = [re.sub(r"\\(.)", _unescaped, literal[1:-1]) for literal in _INNER_SUBJECT.findall(script)]
    return list(dict.fromkeys([*patch, *literals] or _INNER_CALL.findall(script) or [script]))


def _unescaped(escape: re.Match[str]) -> str:
    return " " if escape[1] in "nrt" else escape[1]


def _as_line(value: object) -> str:
    """A string, or a command given as a list of words, less the shell that runs it."""
    if isinstance(value, list):
        return " ".join(map(str, value[2:] if value[1:2] in (["-c"], ["-lc"], ["-Command"]) else value))
    return value if isinstance(value, str) else ""


def _relative(text: str, cwd: str) -> str:
    if len(folder := cwd.rstrip("/\\")) > 2 and folder in text:
        text = _project_paths(folder).sub(lambda found: "" if found[1] else ".", text)
    return text[found.end() :] if (found := _LEADING_CD.match(text)) else text


@lru_cache(maxsize=8)
def _project_paths(folder: str) -> re.Pattern[str]:
    """Matches the folder itself, or it and the separator before a name inside it."""
    return re.compile(rf"(?<![\w./-]){re.escape(folder)}(?:([/\\](?=[\w.*@-]))|[/\\]?(?![\w.-]))")


def _shorten(line: str, width: int) -> str:
    """A long command loses its middle: the start names the program, and the end what it works on."""
    if len(line) <= width:
        return line
    if " " not in line or width < 8:
        return clip(line, width)
    tail = width * 2 // 5
    return f"{line[: width - tail - 1].rstrip()}…{line[-tail:].lstrip()}"
