"""tiktoken's `o200k_base`, built from the table that ships with shake.

Run as a program, it counts the lists of texts that arrive on standard input.
"""

import marshal
import os
import re
import sys
import threading
from binascii import a2b_base64
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count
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
_WORTH_FORKING = 1 << 20
_MOST_WORKERS = 4


def table() -> bytes:
    return zstandard.decompress((Path(__file__).parent / "data" / "o200k_base.tiktoken.zst").read_bytes())


@cache
def encoding() -> tiktoken.Encoding:
    # The table has a token and its rank on each line, in rank order, so the ranks need no parsing.
    ranks = dict(zip(map(a2b_base64, table().split()[::2]), count()))
    return tiktoken.Encoding("o200k_base", pat_str=PATTERN, mergeable_ranks=ranks, special_tokens={})


def count_tokens(texts: Sequence[str]) -> list[int]:
    encoding()
    workers = min(_MOST_WORKERS, os.cpu_count() or 1)
    # A process with other threads cannot be forked safely.
    can_fork = hasattr(os, "fork") and threading.active_count() == 1
    if can_fork and workers > 1 and sum(map(len, texts)) > _WORTH_FORKING:
        return _count_in_forks(texts, workers)
    return list(map(_count, texts))


def _count_in_forks(texts: Sequence[str], workers: int) -> list[int]:
    """A fork inherits the vocabulary. Threads would too, but tiktoken takes a third longer in them."""
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
    from multiprocessing import get_context

    try:
        with ProcessPoolExecutor(workers, get_context("fork")) as pool:
            return list(pool.map(_count, texts, chunksize=1 + len(texts) // (8 * workers)))
    except (OSError, NotImplementedError, BrokenExecutor):  # A sandbox may allow no semaphores.
        return list(map(_count, texts))


def _count(text: str) -> int:
    return sum([len(encoding().encode_ordinary(piece)) for piece in _slices(text)])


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
