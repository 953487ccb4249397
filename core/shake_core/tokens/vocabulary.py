"""tiktoken's `o200k_base`, built from the table that ships with shake.

Run as a program, it counts the lists of texts that arrive on standard input.
"""

import marshal
import os
import re
import sys
import threading
from array import array
from binascii import a2b_base64
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from io import BytesIO
from itertools import chain, count
from pathlib import Path

import tiktoken
import zstandard

_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
PATTERN = (
    rf"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)

_SLICE = 1 << 15
_TOKEN_END = re.compile(r"[A-Za-z0-9](?=[ \n])")
_WORTH_FORKING = 1 << 19


def table() -> bytes:
    return zstandard.decompress((Path(__file__).parent / "data" / "o200k_base.tiktoken.zst").read_bytes())


@cache
def encoding() -> tiktoken.Encoding:
    # The table lists its tokens in rank order, so the ranks need no parsing. It is split a little at a
    # time, and the ranks are let go once tiktoken has its own copy, which saves a third of the memory.
    lines = BytesIO(table())
    chunks = iter(lambda: lines.read(1 << 16) + lines.readline(), b"")
    tokens = chain.from_iterable(chunk.split()[::2] for chunk in chunks)
    ranks = dict(zip(map(a2b_base64, tokens), count()))
    built = tiktoken.Encoding("o200k_base", pat_str=PATTERN, mergeable_ranks=ranks, special_tokens={})
    ranks.clear()
    return built


def count_tokens(texts: Sequence[str]) -> list[int]:
    """Much text is shared among forked children, since tiktoken's threads slow each other down by half."""
    encoding()
    can_fork = hasattr(os, "fork") and threading.active_count() == 1
    shares = min(4, os.cpu_count() or 1) if can_fork and sum(map(len, texts)) > _WORTH_FORKING else 1
    counts = [0] * len(texts)
    answers = [_in_child(texts[start::shares]) for start in range(1, shares)]
    counts[::shares] = _measure(texts[::shares])
    for start, answer in enumerate(answers, 1):
        counts[start::shares] = answer()
    return counts


def _measure(texts: Sequence[str]) -> list[int]:
    encode = encoding().encode_ordinary
    return [sum([len(encode(piece)) for piece in _slices(text)]) for text in texts]


def _in_child(texts: Sequence[str]) -> Callable[[], list[int]]:
    """Start counting, and return the function that waits for the counts."""
    incoming, outgoing = os.pipe()
    try:
        child = os.fork()
    except OSError:
        child = -1
    if child == 0:
        try:
            os.close(incoming)
            with os.fdopen(outgoing, "wb") as pipe:
                pipe.write(array("Q", _measure(texts)))
        finally:
            os._exit(0)
    os.close(outgoing)

    def answer() -> list[int]:
        with os.fdopen(incoming, "rb") as pipe:
            data = pipe.read()
        if child > 0:
            with suppress(ChildProcessError):
                os.waitpid(child, 0)
        return list(array("Q", data)) if len(data) == 8 * len(texts) else _measure(texts)

    return answer


def _slices(text: str) -> Iterator[str]:
    """Bounded pieces, because tiktoken panics on a megabyte of spaces.

    A cut at the end of a word changes no count. Only 32,768 characters without one force another cut.
    """
    start = 0
    while len(text) - start > 2 * _SLICE:
        found = _TOKEN_END.search(text, start + _SLICE, start + 2 * _SLICE)
        end = found.end() if found else start + 2 * _SLICE
        yield text[start:end]
        start = end
    yield text[start:]


def _serve() -> None:
    encoding()
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        marshal.dump(count_tokens(marshal.load(sys.stdin.buffer)), sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
