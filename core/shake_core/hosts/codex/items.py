"""The message that one Codex response item contributes."""

import re

from shake_core.model.context import Message, Part, PartKind, Role
from shake_core.model.records import JsonPath, Record, as_text, string

_CALLS = {"function_call": "arguments", "custom_tool_call": "input", "local_shell_call": "action"}
_OUTPUTS = {"function_call_output", "custom_tool_call_output"}
_TEXTS = {"input_text", "output_text", "text"}
_NEVER_SENT = {"ghost_snapshot"}
_INJECTED = (
    "<environment_context>",
    "<user_instructions>",
    "# AGENTS.md instructions",
    "<turn_aborted>",
    "<skill>",
)

# Codex has no error flag. Failure shows in an output's header, or in the JSON of the oldest versions.
_FAILED_HEADER = re.compile(
    r"(?:(?:Chunk ID|Wall time|Command):.*\n)*(?:Process exited with code|Exit code:) (?!0\b)|Script failed"
    r"|apply_patch verification failed|exec_command failed|failed to parse function|unsupported call|aborted"
)
_FAILED_TRAILER = re.compile(r'"metadata":\{"exit_code":(?!0\b)[^{}]*\}\}$')


def message_of(item: Record, key: str) -> Message | None:
    kind = item["type"]
    if kind == "message":
        parts = _parts(item["content"], key, ("payload", "content"))
        role = {"user": Role.USER, "assistant": Role.ASSISTANT}.get(item["role"], Role.SYSTEM)
        injected = role is Role.USER and parts and parts[0].text.startswith(_INJECTED)
        return Message(key, Role.SYSTEM if injected else role, parts)
    if kind in _OUTPUTS:
        parts = _parts(item["output"], key, ("payload", "output"))
        text = parts[0].text if parts else ""
        failed = bool(_FAILED_HEADER.match(text) or _FAILED_TRAILER.search(text[-200:]))
        return Message(key, Role.TOOL, parts, string(item["call_id"]), failed)
    if field := _CALLS.get(kind):
        name, call_id = string(item.get("name", "shell")), string(item["call_id"])
        call = Part(PartKind.CALL, as_text(item[field]), key, ("payload", field), name, call_id)
        return Message(key, Role.ASSISTANT, (call,))
    if kind == "reasoning":
        # The reasoning itself is encrypted; only what is readable can be counted or read back.
        parts = tuple(
            Part(PartKind.THINKING, string(block["text"]), key, ("payload", field, index, "text"))
            for field in ("summary", "content")
            for index, block in enumerate(item.get(field) or ())
        )
        return Message(key, Role.ASSISTANT, parts or (Part(PartKind.THINKING, "", key, ("payload",)),))
    if kind in _NEVER_SENT:
        return None
    readable = {name: value for name, value in item.items() if name in ("action", "arguments", "tools")}
    other = Part(PartKind.OTHER, as_text(readable) if readable else "", key, ("payload",), string(kind))
    return Message(key, Role.ASSISTANT if kind.endswith("_call") else Role.SYSTEM, (other,))


def _parts(content: str | list[Record], key: str, path: JsonPath) -> tuple[Part, ...]:
    if isinstance(content, str):
        return (Part(PartKind.TEXT, content, key, path),)
    return tuple(_part(block, key, (*path, index)) for index, block in enumerate(content))


def _part(block: Record, key: str, path: JsonPath) -> Part:
    kind = string(block["type"])
    if kind in _TEXTS:
        return Part(PartKind.TEXT, string(block["text"]), key, (*path, "text"))
    if kind == "input_image":
        media = re.match(r"data:([\w/+.-]+)", block.get("image_url", ""))
        return Part(PartKind.IMAGE, "", key, path, media[1] if media else "image")
    return Part(PartKind.OTHER, "", key, path, kind)
