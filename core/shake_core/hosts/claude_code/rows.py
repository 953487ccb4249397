"""The messages that one row of a Claude Code log contributes."""

from shake_core.model.context import Message, Part, PartKind, Role
from shake_core.model.records import JsonPath, Record, as_text, string

_CONTENT = ("message", "content")


def messages_of(row: Record) -> tuple[Message, ...]:
    key, kind = row["uuid"], row["type"]
    if kind == "assistant":
        if row.get("isApiErrorMessage"):
            return ()
        parts = _parts(row["message"]["content"], key, _CONTENT)
        return (Message(key, Role.ASSISTANT, parts or (Part(PartKind.WITHHELD, "", key, _CONTENT),)),)
    if kind == "user":
        return _from_user(row, key)
    if kind == "attachment" and (rendered := row.get("rendered")):
        paths = (("rendered", index, "content") for index in range(len(rendered)))
        parts = tuple(part for path in paths for part in _parts(rendered[path[1]]["content"], key, path))
        return (Message(key, Role.SYSTEM, parts),)
    if row.get("subtype") == "local_command":
        return (Message(key, Role.SYSTEM, _parts(row["content"], key, ("content",))),)
    return ()


def _from_user(row: Record, key: str) -> tuple[Message, ...]:
    content = row["message"]["content"]
    role = Role.SYSTEM if row.get("isMeta") or row.get("isCompactSummary") else Role.USER
    if type(content) is str:
        role = Role.SYSTEM if content.startswith(("<local-command-", "<command-name>")) else role
        return (Message(key, role, _parts(content, key, _CONTENT)),)
    alone = {block["type"] for block in content} <= {"tool_result"}
    messages = [
        Message(
            f"{key}#{index}" if len(content) > 1 else key,
            Role.TOOL,
            _parts(block.get("content") or [], key, (*_CONTENT, index, "content")),
            string(block["tool_use_id"]),
            bool(block.get("is_error")),
            foldable=alone,
        )
        for index, block in enumerate(content)
        if block["type"] == "tool_result"
    ]
    if not alone:
        messages.append(Message(key, role, _parts(content, key, _CONTENT)))
    return tuple(messages)


def _parts(content: str | list[Record], key: str, path: JsonPath) -> tuple[Part, ...]:
    if isinstance(content, str):
        return (Part(PartKind.TEXT, content, key, path),)
    parts = []
    for index, block in enumerate(content):
        match block["type"]:
            case "text":
                parts.append(Part(PartKind.TEXT, string(block["text"]), key, (*path, index, "text")))
            case "tool_use":
                arguments, name, call_id = as_text(block["input"]), string(block["name"]), string(block["id"])
                parts.append(Part(PartKind.CALL, arguments, key, (*path, index, "input"), name, call_id))
            case "thinking":
                parts.append(
                    Part(PartKind.THINKING, string(block["thinking"]), key, (*path, index, "thinking"))
                )
            case "redacted_thinking":
                parts.append(Part(PartKind.THINKING, "", key, (*path, index)))
            case "image":
                media = string(block["source"].get("media_type", "image"))
                parts.append(Part(PartKind.IMAGE, "", key, (*path, index), media))
            case "document":
                parts.append(Part(PartKind.IMAGE, "", key, (*path, index), "application/pdf"))
            case "tool_result":
                pass
            case kind:
                parts.append(Part(PartKind.OTHER, as_text(block), key, (*path, index), string(kind)))
    return tuple(parts)
