"""A provider's prompt cache, and the bill that it runs up."""

import hashlib
import json
import time
from typing import NamedTuple

from tests.support.wire import Request

_LOOK_BACK = 20
"""Anthropic finds an entry only within this many blocks of the request's end."""


class Charge(NamedTuple):
    fresh: int
    written: int = 0
    read: int = 0

    @property
    def tokens(self):
        return sum(self)


class PromptCache:
    """Each request leaves two entries: its tools and system prompt, and the whole of it. A later request
    reads the longest entry that it starts with, and writes the rest. Prices are multiples of the input price.
    """

    def __init__(self, write=1.25, read=0.1, seconds=300, clock=time.monotonic):
        self.write, self.read, self.seconds, self.clock = write, read, seconds, clock
        self.charges = []
        self._entries = {}

    @property
    def bill(self):
        return sum(each.fresh + each.written * self.write + each.read * self.read for each in self.charges)

    def expire(self):
        self._entries.clear()

    def charge(self, request, meter):
        now, tokens, prefixes = self.clock(), meter(request), _prefixes(request)
        messages = "messages" if "messages" in request.body else "input"
        reachable = [prefixes[0], *prefixes[-_LOOK_BACK - 1 :]] if messages == "messages" else prefixes
        entries = [self._entries[prefix] for prefix in reachable if prefix in self._entries]
        read = min(max((size for size, used in entries if now - used < self.seconds), default=0), tokens - 1)
        self._entries[prefixes[0]] = meter(Request(request.body | {messages: []})), now
        self._entries[prefixes[-1]] = tokens, now
        self.charges.append(Charge(1, tokens - read - 1, read))
        return self.charges[-1]


def _prefixes(request):
    """A name for the request's start, before any item and after each."""
    digest = hashlib.sha256(json.dumps([request.body.get("model"), request.tools]).encode())
    names = [digest.digest()]
    for item in request.items:
        digest.update(json.dumps(item).encode())
        names.append(digest.digest())
    return names
