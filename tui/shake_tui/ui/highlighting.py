"""Log text as wrapped, highlighted lines. It is slow enough to belong in a thread."""

import re
from functools import lru_cache
from io import StringIO

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Token, _TokenType
from pygments.util import ClassNotFound
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.strip import Strip

from shake_core import printable, tr
from shake_tui.ui.theme import Ink

_INKS = {
    Token.Comment: "muted",
    Token.Keyword: "user",
    Token.Operator.Word: "user",
    Token.Name.Function: "protected",
    Token.Name.Class: "protected",
    Token.Name.Tag: "protected",
    Token.Name.Decorator: "go",
    Token.Name.Attribute: "go",
    Token.String: "removed",
    Token.Number: "go",
    Token.Generic.Inserted: "removed",
    Token.Generic.Deleted: "error",
    Token.Generic.Heading: "strong",
    Token.Generic.Subheading: "protected",
    Token.Generic.Strong: "strong",
}
_LANGUAGES = {"h": "c", "yml": "yaml", "mjs": "js", "jsonl": "json", "txt": "", "log": ""}
_EXTENSION = re.compile(r"\.(\w{1,5})\b(?![./])")
_OURS = r"\[Removed text; shake_read [^\]\n]*\]|shake:1:(?:…|[\w-]+:\d+:\d+)"
_OUTCOMES = {
    "error": r"\b(?:FAILED|FAIL|ERROR|\w*Error|Traceback)\b",
    "removed": r"\b(?:PASSED|PASS)\b",
    "go": r"\bWARN(?:ING)?\b",
}
_LONGEST_LEXED_LINE = 2000
"""Some lexers take quadratic time on a line, and nothing can interrupt them."""


def language_of(label: str) -> str:
    """Guess a tool result's language from its command or path."""
    if re.search(r"\bgit (?:diff|show)\b", label):
        return "diff"
    if re.search(r"(?i)\b(?:read|cat|head|tail|sed|view|nl)\b", label) and (
        found := _EXTENSION.findall(label)
    ):
        return _LANGUAGES.get(found[-1].lower(), found[-1].lower()) or ""
    return ""


def lay_out(
    text: str, language: str, width: int, ink: Ink, match: tuple[int, int] | None, style: Style | None
) -> tuple[list[Strip], int]:
    """The lines, and the number of the one on which `match` starts. `style` overrides highlighting."""
    shown = Text(printable(text.replace("\r\n", " \n")), end="")  # Each swap keeps the offsets.
    lexer = _lexer(language)
    if style:
        shown.stylize(style)
    elif lexer and max(map(len, text.split("\n"))) <= _LONGEST_LEXED_LINE:
        position = 0
        for _, kind, value in lexer.get_tokens_unprocessed(shown.plain + "\n"):
            if name := _ink_name(kind):
                shown.stylize(ink[name], position, position + len(value))
            position += len(value)
    else:
        for name, pattern in _OUTCOMES.items():
            shown.highlight_regex(pattern, ink[name])
    shown.highlight_regex(_OURS, ink.removed)
    calls = tr("calls {tools}", tools=r"[^\]\n]*")
    shown.highlight_regex(rf"(?m)^\[(?:thinking|arguments|result|{tr('thinking')}|{calls})\]$", ink.protected)
    if match:
        shown.stylize(ink.match, *match)
    console = Console(file=StringIO(), width=width)
    lines = shown.wrap(console, max(width, 4), tab_size=4)
    marked = (
        number for number, line in enumerate(lines) if any(span.style == ink.match for span in line.spans)
    )
    return [Strip(Segment.apply_style(line.render(console), ink.plain)) for line in lines], next(marked, 0)


@lru_cache(maxsize=64)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language) if language else None
    except ClassNotFound:
        return None


@lru_cache(maxsize=512)
def _ink_name(kind: _TokenType) -> str:
    return _INKS.get(kind) or (_ink_name(kind.parent) if kind.parent else "")
