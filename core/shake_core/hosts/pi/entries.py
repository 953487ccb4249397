"""The message that one entry of a pi log contributes, by pi's `messages.ts` and `transform-messages.ts`."""

from msgspec.structs import replace

from shake_core.hosts.transcript import milliseconds
from shake_core.model.context import Message, Part, PartKind, Role
from shake_core.model.families import binding_of
from shake_core.model.records import JsonPath, Record, as_text, string
from shake_core.model.usage import Usage
from shake_core.tokens.media import measure

IN_MESSAGE = ("message", "content")
IN_ENTRY = ("content",)
_HOUR = 3600


def message_of(entry: Record, key: str) -> Message | None:
    match entry["type"]:
        case "message":
            return _spoken(entry["message"], key)
        case "custom_message":
            return Message(key, Role.SYSTEM, parts_of(entry.get("content"), key, IN_ENTRY))
        case "compaction" | "branch_summary" if entry.get("summary"):
            parts = parts_of(entry["summary"], key, ("summary",))
            return Message(key, Role.SYSTEM, parts, editable=False, foldable=False)
    return None


def is_sent_reply(message: Record) -> bool:
    return message["role"] == "assistant" and message.get("stopReason") not in ("error", "aborted")


def usage_of(entry: Record, epoch: int) -> Usage | None:
    """What the provider counted for a reply."""
    reply = entry["message"]
    counts = reply.get("usage") or {}
    read, written = counts.get("cacheRead") or 0, counts.get("cacheWrite") or 0
    if not (sent := (counts.get("input") or 0) + read + written):
        return None
    return Usage(
        string(reply.get("model") or ""),
        milliseconds(entry.get("timestamp")),
        sent,
        counts.get("output") or 0,
        epoch,
        read,
        written,
        counts.get("reasoning"),
        _HOUR if counts.get("cacheWrite1h") else None,
    )


def with_content(message: Message, content: str | list[Record], path: JsonPath) -> Message:
    """The message as a `context_edit` leaves it."""
    content = as_stored(content, message.role)
    return replace(
        message, parts=parts_of(content, message.key, path, is_reply=message.role is Role.ASSISTANT)
    )


def as_stored(content: str | list[Record], role: Role) -> str | list[Record]:
    """Replies and results always hold a list of blocks, whatever an edit gives."""
    if isinstance(content, str) and role in (Role.ASSISTANT, Role.TOOL):
        return [{"type": "text", "text": content}]
    return content


def _spoken(message: Record, key: str) -> Message | None:
    """The `system` role holds the prompt and the tools, which count as the request's overhead."""
    content = message.get("content")
    match message["role"]:
        case "toolResult":
            parts = parts_of(content, key, IN_MESSAGE)
            return Message(key, Role.TOOL, parts, string(message["toolCallId"]), bool(message.get("isError")))
        case "assistant" if is_sent_reply(message):
            anthropic_api = message.get("api") == "anthropic-messages"
            return Message(
                key,
                Role.ASSISTANT,
                parts_of(content, key, IN_MESSAGE, is_reply=True),
                binding=binding_of(string(message.get("model") or ""), anthropic_api=anthropic_api),
                fixed_calls=_fixed_calls(message),
            )
        case "user":
            return Message(key, Role.USER, parts_of(content, key, IN_MESSAGE))
        case "custom" | "hookMessage":
            return Message(key, Role.SYSTEM, parts_of(content, key, IN_MESSAGE))
        case "bashExecution" if not message.get("excludeFromContext"):
            shown = [
                Part(PartKind.TEXT, string(message.get(name) or ""), key, ("message", name))
                for name in ("command", "output")
            ]
            return Message(key, Role.USER, tuple(shown), editable=False, foldable=False)
    return None


def _fixed_calls(reply: Record) -> tuple[str, ...]:
    blocks = reply["content"] if isinstance(reply.get("content"), list) else ()
    calls = [block for block in blocks if block["type"] == "toolCall"]
    return tuple([call["id"] for call in calls if not _can_be_renamed(reply, call)])


def _can_be_renamed(reply: Record, call: Record) -> bool:
    """Whether a provider takes this call under another name and alone, with its id and its result's name."""
    names_results = (reply.get("api") or "").startswith(("google", "mistral")) or "thoughtSignature" in call
    # OpenAI's id of the item ties a call to the reasoning before it, and says whether it is free-form.
    item = string(call["id"]).partition("|")[2]
    tied = item.startswith("fc_") and any(block["type"] == "thinking" for block in reply["content"])
    return not (names_results or tied or item.startswith("ctc_") or call["name"] == "codemode")


def parts_of(
    content: str | list[Record] | None, key: str, path: JsonPath, *, is_reply: bool = False
) -> tuple[Part, ...]:
    if isinstance(content, str):
        return (Part(PartKind.TEXT, content, key, path),)
    parts = [_part(block, key, (*path, index)) for index, block in enumerate(content or ())]
    return tuple([part for part in parts if not _is_blank(part)] if is_reply else parts)


def _is_blank(part: Part) -> bool:
    """pi leaves such a block of a reply out of the request."""
    return (
        (not part.text or part.text.isspace())
        and not part.sealed
        and part.kind in (PartKind.TEXT, PartKind.THINKING)
    )


def _part(block: Record, key: str, path: JsonPath) -> Part:
    match kind := string(block["type"]):
        case "text":
            return Part(PartKind.TEXT, string(block["text"]), key, (*path, kind))
        case "thinking":
            # A redacted block's text is only a notice for the user.
            text = "" if block.get("redacted") else string(block["thinking"])
            sealed = _sealed_length(string(block.get("thinkingSignature") or ""))
            return Part(PartKind.THINKING, text, key, (*path, kind), sealed=sealed)
        case "toolCall":
            name, call_id = string(block["name"]), string(block["id"])
            return Part(PartKind.CALL, as_text(block["arguments"]), key, (*path, "arguments"), name, call_id)
        case "image":
            media_type = string(block.get("mimeType", "image"))
            media = measure(string(block.get("data", "")), media_type)
            return Part(PartKind.IMAGE, "", key, path, media_type, media=media)
    return Part(PartKind.OTHER, as_text(block), key, path, kind)


def _sealed_length(signature: str) -> int:
    """For OpenAI the signature is the whole reasoning item as JSON, of which one field is sealed."""
    _, found, rest = signature.partition('"encrypted_content":"')
    return rest.find('"') if found else len(signature)
