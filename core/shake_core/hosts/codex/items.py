"""The message that one Codex response item contributes."""

import re

from shake_core.hosts.codex.cutting import OUTPUTS
from shake_core.model.context import Flight, Message, Part, PartKind, Role
from shake_core.model.records import JsonPath, Record, as_text, string
from shake_core.tokens.media import measure

_CALLS = {"function_call": "arguments", "custom_tool_call": "input", "local_shell_call": "action"}
_TOOL_SEARCH = ("tool_search_call", "tool_search_output")
_SENT = {
    *("message", "reasoning", "agent_message", "additional_tools", "compaction", "compaction_summary"),
    *("context_compaction", "web_search_call", "image_generation_call", *_TOOL_SEARCH, *_CALLS, *OUTPUTS),
}
KNOWN_ITEMS = {*_SENT, "configuration_update", "compaction_trigger", "ghost_snapshot", "other"}

_TEXTS = {"input_text", "output_text", "text"}
_ROLES = {"user": Role.USER, "assistant": Role.ASSISTANT}
_INJECTED = (
    *(
        "<environment_context>",
        "<user_instructions>",
        "# AGENTS.md instructions",
        "<turn_aborted>",
        "<skill>",
    ),
    *("<subagent_notification>", "<hook_prompt", "Another language model started to solve this problem"),
)
"""How Codex's own messages in the user's role begin, for logs that do not record where a message is from."""

# Codex has no error flag. Failure shows in an output's header, or in the JSON of the oldest versions.
_FAILED_HEADER = re.compile(
    r"(?:(?:Chunk ID|Wall time|Command):.*\n)*(?:Process exited with code|Exit code:) (?!0\b)|Script failed"
    r"|apply_patch verification failed|exec_command failed|failed to parse function|unsupported call|aborted"
)
_FAILED_TRAILER = re.compile(r'"metadata":\{"exit_code":(?!0\b)[^{}]*\}\}$')
_DATA_URL = re.compile(r"data:([\w/+.-]+)[^,]{0,80},")


def is_loaded(entry: Record) -> bool:
    """Whether Codex takes a `response_item` record into its history."""
    item = entry["payload"]
    if item["type"] == "configuration_update":
        return bool((entry.get("metadata") or {}).get("harness_authored_configuration"))
    return item["type"] in _SENT and item.get("role") != "system"


def agent_message(communication: Record) -> Record:
    """The item that Codex sends for an `inter_agent_communication` record."""
    author, recipient = communication["author"], communication["recipient"]
    content = [{"type": "input_text", "text": communication["content"]}]
    if (sealed := communication.get("encrypted_content")) is not None:
        kind = "NEW_TASK" if communication["trigger_turn"] else "MESSAGE"
        heading = f"Message Type: {kind}\nTask name: {recipient}\nSender: {author}\nPayload:\n"
        content = [
            {"type": "input_text", "text": heading},
            {"type": "encrypted_content", "encrypted_content": sealed},
        ]
    shared = ("id", "internal_chat_message_metadata_passthrough")
    return {
        "type": "agent_message",
        **{name: communication[name] for name in shared if name in communication},
        "author": author,
        "recipient": recipient,
        "content": content,
    }


def message_of(item: Record, key: str) -> Message:
    kind = item["type"]
    if kind in ("message", "agent_message"):
        parts = _parts(item["content"], key, ("payload", "content"))
        role = _ROLES.get(item.get("role", ""), Role.SYSTEM)
        return Message(key, Role.SYSTEM if role is Role.USER and _is_injected(item, parts) else role, parts)
    if kind in OUTPUTS:
        return _result(item, key)
    if kind in _CALLS and item.get("call_id") is not None:
        field, name = _CALLS[kind], string(item.get("name", "shell"))
        call = Part(
            PartKind.CALL, as_text(item[field]), key, ("payload", field), name, string(item["call_id"])
        )
        return Message(key, Role.ASSISTANT, (call,))
    if kind == "reasoning":
        return Message(key, Role.ASSISTANT, _thinking(item, key))
    return _other(item, key)


def _is_injected(item: Record, parts: tuple[Part, ...]) -> bool:
    origins = (item.get("internal_chat_message_metadata_passthrough") or {}).get("content_item_kinds")
    if origins and "unknown" not in origins:
        return not any(origin.startswith("user.") for origin in origins)
    return bool(parts) and parts[0].text.startswith(_INJECTED)


def _result(item: Record, key: str) -> Message:
    parts = _parts(item["output"], key, ("payload", "output"))
    if item.get("call_id") is None:
        return Message(key, Role.SYSTEM, parts)  # It answers no call: a client put it there as a notice.
    text = parts[0].text if parts else ""
    failed = bool(_FAILED_HEADER.match(text) or _FAILED_TRAILER.search(text[-200:]))
    return Message(key, Role.TOOL, parts, string(item["call_id"]), failed)


def _thinking(item: Record, key: str) -> tuple[Part, ...]:
    """The reasoning itself is encrypted. Only what is readable can be counted or read back."""
    sealed = len(item.get("encrypted_content") or "")
    readable = [
        (string(block["text"]), ("payload", field, index, "text"))
        for field in ("summary", "content")
        for index, block in enumerate(item.get(field) or ())
    ]
    return tuple(
        Part(PartKind.THINKING, text, key, path, sealed=0 if index else sealed)
        for index, (text, path) in enumerate(readable or [("", ("payload",))])
    )


def _other(item: Record, key: str) -> Message:
    kind = string(item["type"])
    readable = {name: value for name, value in item.items() if name in ("action", "arguments", "tools")}
    text, sealed = as_text(readable) if readable else "", len(item.get("encrypted_content") or "")
    return Message(
        key,
        Role.ASSISTANT if kind.endswith("_call") else Role.SYSTEM,
        (Part(PartKind.OTHER, text, key, ("payload",), kind, sealed=sealed),),
        flight=Flight.TOOLS if kind in _TOOL_SEARCH else None,
    )


def _parts(content: str | list[Record], key: str, path: JsonPath) -> tuple[Part, ...]:
    if isinstance(content, str):
        return (Part(PartKind.TEXT, content, key, path),)
    return tuple(_part(block, key, (*path, index)) for index, block in enumerate(content))


def _part(block: Record, key: str, path: JsonPath) -> Part:
    kind = string(block["type"])
    if kind in _TEXTS:
        return Part(PartKind.TEXT, string(block["text"]), key, (*path, "text"))
    if kind != "input_image":
        return Part(PartKind.OTHER, "", key, path, kind)
    url = block.get("image_url") or ""
    if not (inline := _DATA_URL.match(url)):
        return Part(PartKind.IMAGE, "", key, path, "image")
    return Part(PartKind.IMAGE, "", key, path, inline[1], media=measure(url[inline.end() :], inline[1]))
