"""How a message is named and shown."""

import json

from shake_core import Mark, Message, Part, PartKind, Role
from shake_core.model.records import parse_exactly
from shake_core.model.text import one_line, plural
from shake_core.rules.tools import short_name, subject

_SPEAKERS = {Role.SYSTEM: "system", Role.USER: "you", Role.ASSISTANT: "agent", Role.TOOL: "tool"}


def speaker(message: Message, call: Part | None) -> str:
    if call:
        return short_name(call.name)
    if message.mark in (Mark.CONTROL, Mark.DIGEST):
        return "shake" if message.mark is Mark.CONTROL else "digest"
    return "agent" if message.excerpt else _SPEAKERS[message.role]


def label(message: Message, call: Part | None) -> str:
    if call:
        return subject(call) or one_line(message.text)
    text = next((part.text for part in message.parts if part.kind is PartKind.TEXT and part.text.strip()), "")
    if message.excerpt or message.mark is Mark.DIGEST:
        text = text.partition("\n")[2]  # The first line is the same marker on all of them.
    calls = [short_name(part.name) for part in message.parts if part.kind is PartKind.CALL]
    if text:
        return one_line(text, 200)
    if calls:
        return f"calls {', '.join(dict.fromkeys(calls))}" + (
            f" ({plural(len(calls), 'call')})" * (len(calls) > 1)
        )
    return ", ".join(dict.fromkeys(part.name or part.kind for part in message.parts)) or "(empty)"


def body(message: Message) -> str:
    """All that a message holds, as one text."""
    plain = all(part.kind is PartKind.TEXT for part in message.parts)
    return message.text if plain else "\n\n".join(map(_section, message.parts))


def _section(part: Part) -> str:
    match part.kind:
        case PartKind.TEXT:
            return part.text
        case PartKind.CALL:
            return f"[calls {part.name}]\n{_indented(part.text)}"
        case PartKind.WITHHELD:
            return "[thinking or an image that is no longer sent]"
        case PartKind.THINKING:
            return f"[thinking]\n{part.text or '(sealed by the provider)'}"
    return f"[{part.name}]\n{part.text}".rstrip()


def _indented(arguments: str) -> str:
    try:
        fields = parse_exactly(arguments).items()
        return "\n".join(
            f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
            for name, value in fields
        )
    except (ValueError, AttributeError, RecursionError):
        return arguments
