"""Logs of a given size in which no text repeats."""

import random
import re
import sysconfig
from functools import cache
from pathlib import Path

from tests.support.story import Call, Run, Say, Think


@cache
def _words():
    """Words of real code with the space after them, as frequent as they are there."""
    sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return re.findall(r"\S+\s+", "".join(source.read_text("utf-8", "replace") for source in sources))


def _turn(chance):
    def text(typical, spread=0.8):
        size = min(chance.lognormvariate(0, spread) * typical, 50_000)
        return "".join(chance.choices(_words(), k=1 + int(size / 10)))

    def call():
        name = f"src/{chance.getrandbits(32):x}.py"
        if chance.random() < 0.25:
            return Call(
                "Edit",
                {"file_path": name, "old_string": text(400), "new_string": text(600)},
                f"Edited {name}.",
            )
        return Run(name, text(1500, 1.3), error=chance.random() < 0.04)

    steps = [
        [
            Think(text(300)),
            *[Say(text(100))] * chance.randint(0, 1),
            *(call() for _ in range(chance.choice([1, 1, 1, 2, 3]))),
        ]
        for _ in range(chance.randint(1, 10))
    ]
    return text(150), [*steps, [Say(text(700))]]


def grow(scribe, megabytes, compact_every=None):
    """Sizes are of the JSON, before DSH's compression. A compacted log ends with a full context."""
    chance, compacted = random.Random(megabytes), 0
    while scribe.written < megabytes * 1e6:
        if (
            compact_every
            and scribe.written - compacted > compact_every * 1e6
            and scribe.written < (megabytes - compact_every / 2) * 1e6
        ):
            scribe.compact()
            compacted = scribe.written
        scribe.play([_turn(chance)])
    return scribe.log


def with_rows(scribe, rows):
    """Five rows a turn, two of them candidates at a threshold of 30 tokens."""
    chance = random.Random(rows)

    def text(words):
        return "".join(chance.choices(_words(), k=words))

    turns = [
        (text(8), [[Run(f"{n}a.py", text(60 if n else 9000)), Run(f"{n}b.py", text(60))], [Say(text(10))]])
        for n in range(rows // 5)
    ]
    return scribe.play(turns).log
