"""What each kind of shake frees over a folder of logs: `python -m tests.benchmark.savings FOLDER`."""

import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from shake_core import Home, Reason, Role, Session

SMALLEST = 15_000

_ANSWERS_AND_USER = {Reason.USER: "your messages", Reason.FINAL: "answers"}


class Saving(NamedTuple):
    name: str
    total: int
    standard: int
    deep: int
    host: str = ""
    left: Counter = Counter()
    """The tokens that the deep shake leaves, by what they are."""


def measure(folder):
    """The saving on each large enough log, under the default settings."""
    with TemporaryDirectory() as scratch:
        for log in sorted(Path(folder).rglob("*.jsonl")):
            session = Session(log, home=Home.at(Path(scratch)))
            if (standard := session.plan()).total >= SMALLEST:
                deep, host = session.plan(deep=True), session.host.name
                yield Saving(
                    f"{host} {log.stem[:40]}", standard.total, standard.saved, deep.saved, host, _left(deep)
                )


def _left(plan):
    left = Counter()
    for index, (message, reason) in enumerate(zip(plan.context.messages, plan.reasons, strict=True)):
        if index >= plan.window:
            what = "window"
        elif message.role is Role.SYSTEM:
            what = "system text"
        elif reason is Reason.STEP:
            what = "digests"
        else:
            what = _ANSWERS_AND_USER.get(reason, "kept steps")
        candidate = plan.candidate_at.get(index)
        goes = candidate and candidate.start == index and plan.is_selected(candidate)
        left[what] += plan.tokens[index] - (candidate.saved if goes else 0)
    return left


def pooled(rows, name="pooled"):
    sums = (sum(row[column] for row in rows) for column in (1, 2, 3))
    return Saving(name, *sums, left=sum((row.left for row in rows), Counter()))


if __name__ == "__main__":
    rows = list(measure(sys.argv[1]))
    hosts = [
        pooled([row for row in rows if row.host == host], host) for host in sorted({row.host for row in rows})
    ]
    for name, total, standard, deep, *_ in [*rows, *hosts, overall := pooled(rows)]:
        print(f"{name:<54} {total:>9,} tokens  standard {standard / total:6.1%}  deep {deep / total:6.1%}")
    shares = [f"{what} {tokens / overall.total:.1%}" for what, tokens in overall.left.most_common()]
    print("A deep shake leaves:", ", ".join(shares))
