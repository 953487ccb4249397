"""Finding the complete fenced code blocks and XML blocks of a text, line by line."""

import re

from msgspec import Struct

from shake_core.model.fragments import Kind

_FENCE = re.compile(r"\s*(`{3,}|~{3,})(.*)")
_NAME = r"[a-z_][a-z_-]*+"
_OPENING_TAG = re.compile(rf"""<({_NAME})(?:\s(?:[^<>"']|"[^"]*+"|'[^']*+')*+)?(?<!/)>\s*""")
_CLOSING_TAG = re.compile(rf"</({_NAME})\s*>")
_OPAQUE = re.compile(r"<!--|<!\[CDATA\[")
_OPAQUE_END = {"<!--": "-->", "<![CDATA[": "]]>"}


class Block(Struct, frozen=True, gc=False):
    kind: Kind
    name: str
    """The fence's language, or the tag."""
    start: int
    end: int


def find_blocks(text: str) -> list[Block]:
    """The outermost complete blocks, in order. Each runs over whole lines, less the final line break."""
    if "```" not in text and "~~~" not in text and "</" not in text:
        return []
    blocks: list[Block] = []
    tags: list[
        tuple[str, int]
    ] = []  # The open tags. An indented one nests, but is no block: its start is -1.
    fence: tuple[str, str, int] | None = None
    awaited = ""  # What ends the comment or CDATA section that we are in.
    position = 0
    for raw in text.split("\n"):
        start, line = position, raw.removesuffix("\r")
        position += len(raw) + 1
        end, bare = start + len(line), line.strip()
        if fence:
            marker, language, opened = fence
            if bare.startswith(marker) and not bare.strip(marker[0]):
                blocks.append(Block(Kind.CODE, language, opened, end))
                fence = None
        elif awaited:
            awaited = _still_awaited(line, awaited)
        elif found := _FENCE.match(line):
            fence = (found[1], "".join(found[2].split()[:1]), start)
        elif found := _OPENING_TAG.fullmatch(bare):
            if line[0] == "<" or tags:
                tags.append((found[1], start if line[0] == "<" else -1))
        elif tags and (found := _CLOSING_TAG.fullmatch(bare)):
            matches = found[1] == tags[-1][0]
            name, opened = tags[-1 if matches else 0]
            del tags[-1 if matches else 0 :]
            while opened >= 0 and blocks and blocks[-1].start > opened:
                blocks.pop()
            if matches and opened >= 0:
                blocks.append(Block(Kind.XML, name, opened, end))
        else:
            awaited = _still_awaited(line, "")
    return blocks


def _still_awaited(line: str, awaited: str) -> str:
    """The terminator that is outstanding at the end of the line, given the one outstanding at its start."""
    position = 0
    while True:
        if awaited:
            if (position := line.find(awaited, position)) < 0:
                return awaited
            position += len(awaited)
        if not (found := _OPAQUE.search(line, position)):
            return ""
        awaited, position = _OPAQUE_END[found[0]], found.end()
