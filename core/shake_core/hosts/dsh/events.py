"""The message that a DSH event carries, in any format from v0 to v4."""

from shake_core.model.context import Mark, Message, Part, PartKind, Role
from shake_core.model.records import JsonPath, Record, as_text, string

CONTROL = "dsh-shake-control"
EXCERPT = "dsh-shake-excerpt"
RESTORED = "shake-restored"
DIGEST = "shake-digest"

_ROLES = {"assistant/message": Role.ASSISTANT, "tool/result": Role.TOOL, "user/message": Role.USER}
_MARKS = {CONTROL: Mark.CONTROL, EXCERPT: Mark.SHAKEN, RESTORED: Mark.RESTORED, DIGEST: Mark.DIGEST}
_TEXTS = {"text": PartKind.TEXT, "reasoning": PartKind.THINKING}


def body_of(event: Record) -> Record:
    body: Record = event["data"].get("message", event["data"])
    return body


def message_of(event: Record) -> Message:
    key, body = str(event["seq"]), body_of(event)
    path: JsonPath = ("data", "message", "content") if "message" in event["data"] else ("data", "content")
    role = _ROLES.get(event["type"], Role.SYSTEM)
    if role is Role.TOOL:
        content = body["content"]
        if content and content[0]["type"] == "tool-result":  # Before v4, one block wrapped the result.
            body, path = content[0], (*path, 0, "content")
        call_id = string(body.get("toolCallId") or body["callId"])
        return Message(key, role, _parts(body["content"], key, path), call_id, bool(body.get("isError")))
    source = body.get("source", {}).get("kind", "user")
    if role is Role.USER and source != "user" and source not in _MARKS:
        role = Role.SYSTEM
    parts = _parts(body["content"], key, path)
    return Message(key, role, parts, mark=_MARKS.get(source), excerpt=source in (EXCERPT, RESTORED))


def _parts(content: list[Record], key: str, path: JsonPath) -> tuple[Part, ...]:
    parts = []
    for index, block in enumerate(content):
        kind = block["type"]
        if kind in _TEXTS:
            parts.append(Part(_TEXTS[kind], string(block["text"]), key, (*path, index, "text")))
        elif kind == "tool-call":
            arguments, name, call_id = string(block["arguments"]), string(block["name"]), string(block["id"])
            parts.append(Part(PartKind.CALL, arguments, key, (*path, index, "arguments"), name, call_id))
        elif kind == "image":
            media = string(block.get("attachment", {}).get("mediaType", "image"))
            parts.append(Part(PartKind.IMAGE, "", key, (*path, index), media))
        else:
            parts.append(Part(PartKind.OTHER, as_text(block), key, (*path, index), string(kind)))
    return tuple(parts)
