"""Results go to stdout, and remarks and questions to stderr. No terminal gets to obey log text."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from io import TextIOWrapper
from typing import Any, TypeVar

import click
import msgspec

import shake_core as core
from shake_core import printable

_Item = TypeVar("_Item")


def set_encodings() -> None:
    """A pipe or a file is UTF-8 whatever the code page. A terminal keeps its own, with `?` for the rest."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")


def say(text: str) -> None:
    print(printable(text))


def remark(text: str) -> None:
    sys.stdout.flush()  # Keeps the order where both go to one pipe.
    print(printable(text), file=sys.stderr)


def answer(as_json: bool, data: Callable[[], Any], text: Callable[[], str]) -> None:
    if as_json:
        print(json.dumps(msgspec.to_builtins(data())))
    else:
        say(text())


def tell(as_json: bool, message: str) -> None:
    answer(as_json, lambda: {"message": message}, lambda: message)


def report(as_json: bool, outcome: "core.Outcome") -> None:
    answer(as_json, lambda: outcome, lambda: outcome.message)


def with_progress(items: Sequence[_Item], label: str, size: Callable[[_Item], int]) -> Iterator[_Item]:
    """The items, with a bar on stderr for as long as they take, if that is a terminal."""
    if not sys.stderr.isatty():
        yield from items
        return
    try:
        with click.progressbar(
            length=sum(map(size, items)), label=label, file=sys.stderr, fill_char="━", empty_char=" "
        ) as bar:
            for item in items:
                yield item
                bar.update(size(item))
    finally:
        print("\x1b[A\x1b[2K", end="", file=sys.stderr, flush=True)  # Up to the bar's line, and erase it.


def agrees(question: str) -> bool:
    print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def reader_left() -> int:
    """Stop quietly, as after `shake list | head`. Python would complain again when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
