"""Finding the complete fenced code blocks and XML blocks of a text, by the line grammar of `dsh-shake`."""

import re

from msgspec import Struct

from shake_core.model.fragments import Kind

# White space as JavaScript has it, which differs from Python's in a few control characters.
_SPACES = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(
    map(chr, range(0x2000, 0x200B))
)
_FENCE = re.compile(r"`{3,}|~{3,}")
_OPENING_TAG = re.compile(rf"<([a-z_-]++)(?:[{_SPACES}][^>]*+)?>")
_CLOSING_TAG = re.compile(r"</([a-z_-]++)>")
_LITERAL_START = re.compile(r"<!--|<!\[CDATA\[")
_LITERAL_END = {"<!--": "-->", "<![CDATA[": "]]>"}


class Block(Struct, frozen=True, gc=False):
    kind: Kind
    name: str
    """The fence's language, or the tag."""
    start: int
    end: int


class _OpenFence(Struct, frozen=True, gc=False):
    marker: str
    language: str
    start: int


def find_blocks(text: str) -> list[Block]:
    """The outermost complete blocks, in order. Each runs over whole lines, less the final `\\n`."""
    if "```" not in text and "~~~" not in text and "</" not in text:
        return []
    scanner, start = _Scanner(), 0
    for line in text.split("\n"):
        scanner.take(line, start)
        start += len(line) + 1
    return scanner.blocks


class _Scanner:
    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self._fence: _OpenFence | None = None
        self._tags: list[str] = []
        self._xml_start = 0
        self._spoilt = False
        """Whether the open XML block has had a line that makes its structure doubtful."""
        self._literal_end = ""
        """What ends the comment or CDATA section that is open."""

    def take(self, line: str, start: int) -> None:
        unindented, end = line.lstrip(_SPACES), start + len(line)
        if self._fence:
            self._close_fence(self._fence, unindented.rstrip(_SPACES), end)
        elif self._literal_end or _LITERAL_START.search(line):
            if self._outside_literals(line).strip(_SPACES):
                self._spoilt = True
        elif found := _FENCE.match(unindented):
            language = "".join(unindented[found.end() :].split()[:1])
            self._fence = _OpenFence(found[0], language, start)
        elif found := _OPENING_TAG.fullmatch(line):
            self._open_tag(found[1], start)
        elif self._tags and (found := _CLOSING_TAG.fullmatch(unindented)):
            self._close_tag(found[1], end)

    def _close_fence(self, fence: _OpenFence, line: str, end: int) -> None:
        if line.startswith(fence.marker) and not line.strip(fence.marker[0]):
            self.blocks.append(Block(Kind.CODE, fence.language, fence.start, end))
            self._fence = None

    def _open_tag(self, name: str, start: int) -> None:
        if not self._tags:
            self._xml_start, self._spoilt = start, False
        self._tags.append(name)

    def _close_tag(self, name: str, end: int) -> None:
        if name != self._tags[-1]:
            self._spoilt = True
            return
        self._tags.pop()
        if not self._tags and not self._spoilt:
            while self.blocks and self.blocks[-1].start > self._xml_start:
                self.blocks.pop()  # A fence inside it.
            self.blocks.append(Block(Kind.XML, name, self._xml_start, end))

    def _outside_literals(self, line: str) -> str:
        """The line without its comments and CDATA. One that stays open carries over to the next line."""
        outside, position = "", 0
        while True:
            if self._literal_end:
                if (closing := line.find(self._literal_end, position)) < 0:
                    return outside
                position, self._literal_end = closing + len(self._literal_end), ""
            if not (opening := _LITERAL_START.search(line, position)):
                return outside + line[position:]
            outside += line[position : opening.start()]
            position, self._literal_end = opening.end(), _LITERAL_END[opening[0]]
