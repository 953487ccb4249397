"""The name and the text of one message."""

import json

from shake_core import (
    Mark,
    Message,
    Part,
    PartKind,
    Role,
    one_line,
    short_name,
    subject,
    tr,
    tr_count,
    tr_later,
)

_SPEAKERS = {
    Role.SYSTEM: tr_later("system"),
    Role.USER: tr_later("you"),
    Role.ASSISTANT: tr_later("agent"),
    Role.TOOL: tr_later("tool"),
}


def speaker(message: Message, call: Part | None) -> str:
    if message.mark in (Mark.CONTROL, Mark.DIGEST):
        return "shake" if message.mark is Mark.CONTROL else tr("digest")
    if call:
        return short_name(call.name)
    return tr(_SPEAKERS[Role.ASSISTANT if message.excerpt else message.role])


def label(message: Message, call: Part | None, cwd: str = "") -> str:
    """With `cwd`, paths are relative to it."""
    if message.mark is Mark.DIGEST:
        return tr_count("{count} fragment, folded", "{count} fragments, folded", len(message.refs))
    if call:
        return subject(call, cwd=cwd) or one_line(message.text)
    text = next((part.text for part in message.parts if part.kind is PartKind.TEXT and part.text.strip()), "")
    if message.excerpt:
        text = text.partition("\n")[2]  # The first line is the same marker on all of them.
    if text:
        return one_line(text, 200)
    if calls := [short_name(part.name) for part in message.parts if part.kind is PartKind.CALL]:
        return tr("calls {tools}", tools=", ".join(dict.fromkeys(calls)))
    return ", ".join(dict.fromkeys(part.name or part.kind for part in message.parts)) or tr("(empty)")


def body(message: Message) -> str:
    """All that a message holds, as one text."""
    plain = all(part.kind is PartKind.TEXT for part in message.parts)
    return message.text if plain else "\n\n".join(map(section, message.parts))


def section(part: Part) -> str:
    """One part, under a heading in brackets unless it is plain text."""
    match part.kind:
        case PartKind.TEXT:
            return part.text
        case PartKind.CALL:
            return f"[{tr('calls {tools}', tools=part.name)}]\n{_arguments(part.text)}"
        case PartKind.WITHHELD:
            return f"[{tr('no longer sent')}]"
        case PartKind.THINKING:
            return f"[{tr('thinking')}]\n{part.text or tr('(sealed by the provider)')}"
    return f"[{part.name}]\n{part.text}".rstrip()


def _arguments(text: str) -> str:
    """One to a line, with strings unquoted, if they are a JSON object."""
    try:
        return "\n".join(
            f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
            for name, value in json.loads(text).items()
        )
    except (ValueError, AttributeError, RecursionError):
        return text
