"""What each kind of shake frees over a folder of logs: `python -m tests.benchmark.savings FOLDER`."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from shake_core import Home, Session

SMALLEST = 15_000


def measure(folder):
    """Each large enough log's name, tokens, standard saving and deep saving, under the default settings."""
    with TemporaryDirectory() as scratch:
        for log in sorted(Path(folder).rglob("*.jsonl")):
            session = Session(log, home=Home.at(Path(scratch)))
            if (standard := session.plan()).total >= SMALLEST:
                yield (
                    f"{session.host.name} {log.stem[:40]}",
                    standard.total,
                    standard.saved,
                    session.plan(deep=True).saved,
                )


def pooled(rows):
    return ("pooled", *(sum(row[column] for row in rows) for column in (1, 2, 3)))


if __name__ == "__main__":
    rows = list(measure(sys.argv[1]))
    for name, total, standard, deep in [*rows, pooled(rows)]:
        print(f"{name:<54} {total:>9,} tokens  standard {standard / total:6.1%}  deep {deep / total:6.1%}")
