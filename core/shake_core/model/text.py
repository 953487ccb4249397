"""Log text: measuring it, addressing it and making it safe to show.

Logs come from JavaScript, so text may hold lone surrogates and stored offsets are UTF-16 units.
"""

import hashlib
from functools import lru_cache

_PICTURES = {code: chr(0x2400 + code) for code in range(0x20) if chr(code) not in "\n\t"} | {0x7F: "␡"}
_INVISIBLE = (*range(0x80, 0xA0), 0x2028, 0x2029, *range(0x202A, 0x202F), *range(0x2066, 0x206A))
_PRINTABLE = _PICTURES | dict.fromkeys((*_INVISIBLE, *range(0xD800, 0xE000)), "\ufffd")


def printable(text: str) -> str:
    """Swap each character that a terminal would obey, or could not encode, for one visible character."""
    return text.translate(_PRINTABLE)


def one_line(text: str, width: int = 120) -> str:
    """The start of the text on one line, at most `width` characters long."""
    head = text.lstrip()[: width * 4]
    line = " ".join(head.split())
    return line if len(line) <= width and len(head) < width * 4 else line[: width - 1] + "…"


def clip(text: str, width: int) -> str:
    """Like `one_line`, but a path loses its start, which says least."""
    *lead, path = text.split(" ", 1) if len(text) < 1000 else ("",)
    room = width - sum(len(word) + 1 for word in lead) - 1
    if 0 < room < len(path) - 1 and ("/" in path or "\\" in path) and len(path.split()) == 1:
        return " ".join([*lead, "…" + path[-room:]])
    return one_line(text, max(1, width))


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def short(number: float) -> str:
    """A figure in at most five characters, such as 182k."""
    for size, unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if number >= size * 0.9995:
            return f"{number / size:.{1 if number < size * 99.95 else 0}f}{unit}"
    return f"{number:.0f}"


def _utf16(text: str) -> bytes:
    return text.encode("utf-16-le", "surrogatepass")


@lru_cache(maxsize=1)
def _latest_utf16(identity: int, text: str) -> bytes:
    """The blocks of one reply are sliced one after another, which would encode it once for each. Going by
    its identity spares the cache comparing it with an equal text.
    """
    return _utf16(text)


def utf16_length(text: str) -> int:
    return len(text) if text.isascii() else len(_utf16(text)) // 2


def utf16_slice(text: str, start: int, end: int) -> str:
    if text.isascii():
        return text[start:end]
    return _latest_utf16(id(text), text)[2 * start : 2 * end].decode("utf-16-le", "surrogatepass")


def checksum(text: str) -> str:
    return "sha256:" + hashlib.sha256(_utf16(text)).hexdigest()
