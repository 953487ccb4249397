"""Telling a command to shake from a prompt, and answering a hook."""

import re

from shake_core.model.language import tr
from shake_core.model.records import Record

_COMMAND = re.compile(
    r"\s*(?:[$/]shake(?:\s+(?P<any>.*?))?|shake(?:\s+(?P<verb>deep|undo|cancel|status|review|auto(?:\s+\S+)?))?)\s*",
    re.IGNORECASE | re.DOTALL,
)
"""The bare word counts only with one of its verbs, since a prompt may well begin with it. hook.sh has a
copy.
"""


def typed_command(event: Record) -> str | None:
    """What followed the word, if the event is a prompt that is meant for shake."""
    found = _COMMAND.fullmatch(event.get("prompt") or "")
    return found and (found["any"] or found["verb"] or "")


def said(answer: Record) -> str:
    return str(answer.get("error") or answer.get("text") or "")


def block(reason: str) -> Record:
    """The prompt is dropped, and the chat shows the reason. Without one, Codex would let the prompt pass."""
    return {"decision": "block", "reason": reason or tr("shake: A request is pending.")}
