"""The messages that one row of a Claude Code log contributes."""

from msgspec.structs import replace

from shake_core.hosts.claude_code.attachments import contents_of
from shake_core.hosts.transcript import stamped
from shake_core.model.context import Flight, Mark, Message, Part, PartKind, Role
from shake_core.model.families import binding_of
from shake_core.model.fragments import Stamp
from shake_core.model.records import JsonPath, Record, as_text, string
from shake_core.model.usage import Usage
from shake_core.tokens.media import measure

SYNTHETIC = "<synthetic>"
"""In place of the model's name, on a reply that no model wrote."""

_CONTENT = ("message", "content")
_HOSTS_OWN_WORDS = ("<local-command-", "<command-name>", "<task-notification>")
_TOOL_REFERENCE = "tool_reference"


def messages_of(row: Record, stamp: Stamp | None, usage: Usage | None = None) -> tuple[Message, ...]:
    messages = _messages(row, usage)
    if stamp is None:
        return messages
    if stamp.mark is Mark.DIGEST and not messages:
        messages = (Message(row["uuid"], Role.SYSTEM, (Part(PartKind.WITHHELD, "", row["uuid"], ()),)),)
    if stamp.mark is Mark.CONTROL:
        messages = tuple(replace(message, error=False) for message in messages)
    if len(messages) == 1:
        return (stamped(messages[0], stamp),)
    return tuple(stamped(message, _share_of(stamp, message)) for message in messages)


def _share_of(stamp: Stamp, message: Message) -> Stamp | None:
    """A row may hold several results; the stamp concerns those that its fragments came from."""
    blocks = {part.path[: len(_CONTENT) + 1] for part in message.parts}
    fragments = tuple(each for each in stamp.fragments if each.pieces[0].path[: len(_CONTENT) + 1] in blocks)
    if not fragments:
        return None
    share = replace(stamp, fragments=fragments)
    return replace(share, mark=Mark.SHAKEN if fragments[-1].ref in share.refs else Mark.RESTORED)


def _messages(row: Record, usage: Usage | None) -> tuple[Message, ...]:
    key, kind = row["uuid"], row["type"]
    if kind == "assistant":
        return () if row.get("isApiErrorMessage") else (_reply(row["message"], key, usage),)
    if kind == "user":
        return _from_user(row, key)
    if kind == "attachment":
        parts = tuple(part for path, content in contents_of(row) for part in _parts(content, key, path))
        parts = parts or _attached_media(row["attachment"], key)
        return (Message(key, Role.SYSTEM, parts),) if parts else ()
    if row.get("subtype") == "local_command":
        return (Message(key, Role.SYSTEM, _parts(row["content"], key, ("content",))),)
    return ()


def _reply(message: Record, key: str, usage: Usage | None) -> Message:
    parts = _parts(message["content"], key, _CONTENT) or (Part(PartKind.WITHHELD, "", key, _CONTENT),)
    if (model := string(message.get("model", ""))) == SYNTHETIC:
        return Message(key, Role.ASSISTANT, parts, error=True)
    return Message(key, Role.ASSISTANT, parts, binding=binding_of(model, anthropic_api=True), usage=usage)


def _from_user(row: Record, key: str) -> tuple[Message, ...]:
    content = row["message"]["content"]
    role = Role.SYSTEM if row.get("isMeta") or row.get("isCompactSummary") else Role.USER
    if type(content) is str:
        role = Role.SYSTEM if content.startswith(_HOSTS_OWN_WORDS) else role
        return (Message(key, role, _parts(content, key, _CONTENT)),)
    only_results = {block["type"] for block in content} <= {"tool_result"}
    messages = []
    for index, block in enumerate(content):
        if block["type"] == "tool_result":
            parts = _parts(block.get("content") or [], key, (*_CONTENT, index, "content"))
            result = Message(
                f"{key}#{index}" if len(content) > 1 else key,
                Role.TOOL,
                parts,
                string(block["tool_use_id"]),
                bool(block.get("is_error")),
                foldable=only_results,
                flight=Flight.TOOLS if _TOOL_REFERENCE in [part.name for part in parts] else None,
            )
            messages.append(result)
    if not only_results:
        messages.append(Message(key, role, _parts(content, key, _CONTENT)))
    return tuple(messages)


def _parts(content: str | list[Record], key: str, path: JsonPath) -> tuple[Part, ...]:
    if isinstance(content, str):
        return (Part(PartKind.TEXT, content, key, path),)
    return tuple(
        [
            _part(block, key, (*path, index))
            for index, block in enumerate(content)
            if block["type"] != "tool_result"
        ]
    )


def _part(block: Record, key: str, path: JsonPath) -> Part:
    match block["type"]:
        case "text":
            return Part(PartKind.TEXT, string(block["text"]), key, (*path, "text"))
        case "tool_use":
            name, call_id = string(block["name"]), string(block["id"])
            return Part(PartKind.CALL, as_text(block["input"]), key, (*path, "input"), name, call_id)
        case "thinking":
            text, sealed = string(block["thinking"]), len(block.get("signature") or "")
            return Part(PartKind.THINKING, text, key, (*path, "thinking"), sealed=sealed)
        case "redacted_thinking":
            return Part(PartKind.THINKING, "", key, path, sealed=len(block.get("data") or ""))
        case "image" | "document" as kind if block["source"].get("type") != "text":
            source = block["source"]
            media_type = source.get("media_type", "image" if kind == "image" else "application/pdf")
            return _media(source.get("data", ""), media_type, key, path)
        case kind:
            return Part(PartKind.OTHER, as_text(block), key, path, string(kind))


def _attached_media(attachment: Record, key: str) -> tuple[Part, ...]:
    """An image or a PDF that the user named with `@`. Claude Code keeps it out of `rendered`."""
    content = attachment.get("content") if attachment["type"] == "file" else None
    if not content or "base64" not in (file := content.get("file") or {}):
        return ()
    media_type = "application/pdf" if content["type"] == "pdf" else file.get("type", "image")
    return (_media(file["base64"], media_type, key, ("attachment", "content", "file")),)


def _media(base64: str, media_type: str, key: str, path: JsonPath) -> Part:
    return Part(PartKind.IMAGE, "", key, path, string(media_type), media=measure(string(base64), media_type))
