"""Noticing that the model has copied one of shake's markers, where it should have written the real thing."""

import re

from msgspec import Struct

from shake_core.model.context import Context, Message, Part, PartKind
from shake_core.model.language import tr
from shake_core.rules.digests import END, HEADER
from shake_core.rules.survey import is_reply
from shake_core.rules.tools import OWN_TOOLS, result_label, tools_used

_REF = r"shake:1:[\w-]+:\d+:\d+"
_PLACEHOLDER = re.compile(rf"""\[Removed text; shake_read ref=\\*["']{_REF}""")
_DIGEST_LINE = re.compile(rf" (?:→|\\u2192) (?:ok|FAILED)[^\n→]{{0,30}} {_REF}")


class Imitation(Struct, frozen=True):
    key: str
    """Of the reply, so that the user is told about it once."""
    sentence: str


def find_imitations(context: Context, start: int = 0) -> list[Imitation]:
    """One for each reply, from this index on, that has a marker in a call or a digest's line in its prose."""
    return [
        Imitation(message.key, sentence)
        for message in context.messages[start:]
        if is_reply(message) and (sentence := _complaint(message, context.cwd))
    ]


def _complaint(reply: Message, cwd: str) -> str:
    for part in reply.parts:
        if part.kind is PartKind.CALL and _copies_marker(part):
            return tr(
                "The model copied one of shake's markers into a call ({call}), where real text may belong; "
                "check what it wrote.",
                call=result_label(part, cwd),
            )
    if any(part.kind is PartKind.TEXT and _has_digest(part) for part in reply.parts):
        return tr("The model wrote a line like those in shake's digests; a call written as text has not run.")
    return ""


def _copies_marker(call: Part) -> bool:
    """Passing a marker to one of shake's own tools does no harm."""
    has_placeholder = "shake:1:" in call.text and bool(_PLACEHOLDER.search(call.text))
    return (has_placeholder or _has_digest(call)) and not OWN_TOOLS.issuperset(tools_used(call))


def _has_digest(part: Part) -> bool:
    text = part.text
    return HEADER in text or END in text or ("shake:1:" in text and bool(_DIGEST_LINE.search(text)))
