"""The message that one entry of a pi log contributes."""

from shake_core.model.context import Message, Part, PartKind, Role
from shake_core.model.records import JsonPath, Record, as_text, string

_CONTENT = ("message", "content")


def message_of(entry: Record, key: str) -> Message | None:
    match entry["type"]:
        case "message":
            return _spoken(entry["message"], key)
        case "custom_message":
            return Message(key, Role.SYSTEM, _parts(entry["content"], key, ("content",)))
        case "compaction" | "branch_summary" if entry.get("summary"):
            return Message(key, Role.SYSTEM, _parts(entry["summary"], key, ("summary",)))
    return None


def is_sent_reply(message: Record) -> bool:
    return message["role"] == "assistant" and message.get("stopReason") not in ("error", "aborted")


def _spoken(message: Record, key: str) -> Message | None:
    match message["role"]:
        case "toolResult":
            parts = _parts(message["content"], key, _CONTENT)
            return Message(key, Role.TOOL, parts, string(message["toolCallId"]), bool(message.get("isError")))
        case "assistant" if is_sent_reply(message):
            return Message(key, Role.ASSISTANT, _parts(message["content"], key, _CONTENT))
        case "user":
            return Message(key, Role.USER, _parts(message["content"], key, _CONTENT))
        case "custom" | "hookMessage":
            return Message(key, Role.SYSTEM, _parts(message["content"], key, _CONTENT))
        case "bashExecution" if not message.get("excludeFromContext"):
            shown = [
                Part(PartKind.TEXT, string(message[name]), key, ("message", name))
                for name in ("command", "output")
            ]
            return Message(key, Role.USER, tuple(shown))
    return None


def _parts(content: str | list[Record], key: str, path: JsonPath) -> tuple[Part, ...]:
    if isinstance(content, str):
        return (Part(PartKind.TEXT, content, key, path),)
    return tuple([_part(block, key, (*path, index)) for index, block in enumerate(content)])


def _part(block: Record, key: str, path: JsonPath) -> Part:
    match kind := string(block["type"]):
        case "text" | "thinking":
            return Part(PartKind(kind), string(block[kind]), key, (*path, kind))
        case "toolCall":
            name, call_id = string(block["name"]), string(block["id"])
            return Part(PartKind.CALL, as_text(block["arguments"]), key, (*path, "arguments"), name, call_id)
        case "image":
            return Part(PartKind.IMAGE, "", key, path, string(block.get("mimeType", "image")))
    return Part(PartKind.OTHER, as_text(block), key, path, kind)
