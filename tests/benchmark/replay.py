"""Automatic shakes against the other policies: `python -m tests.benchmark.replay FOLDER`.

Each session of 30 requests or more is replayed under four sets of prices: first with its own meter, as
`shake replay` does, and then with one small overhead for all.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from shake_core import Home, Meter, Policy, Session, total_of
from shake_core.session.history import History
from shake_core.session.replaying import replay_all, repriced

FEWEST = 30
COLUMNS = {
    "1.25 / 0.1 / 5 min": {"cache_write": 1.25, "cache_read": 0.1, "cache_seconds": 300},
    "1.25 / 0.05 / 5 min": {"cache_write": 1.25, "cache_read": 0.05, "cache_seconds": 300},
    "2 / 0.05 / 1 h": {"cache_write": 2, "cache_read": 0.05, "cache_seconds": 3600},
    "1 / 0.02 / 6 h": {"cache_write": 1, "cache_read": 0.02, "cache_seconds": 21_600},
}
OTHERS = (Policy.MASK, Policy.CLEARING, Policy.AGE)


def measure(folder, meter=None):
    """By session, its replay under each column."""
    with TemporaryDirectory() as scratch:
        replays = {}
        for log in sorted(Path(folder).rglob("*.jsonl")):
            session = Session(log, home=Home.at(Path(scratch)))
            stretches = [replace(each, meter=meter or each.meter) for each in History(session).stretches()]
            columns = [
                replay_all(session, [repriced(each, prices) for each in stretches])
                for prices in COLUMNS.values()
            ]
            if columns[0].requests >= FEWEST:
                replays[f"{session.host.name} {log.stem[:24]}"] = columns
        return replays


def totals(replays):
    return [total_of(column) for column in zip(*replays.values(), strict=True)]


def share(replayed, policy):
    return replayed.bills[policy].share_of(replayed.none)


def row(name, columns, policy):
    bill = columns[0].bills[policy]
    shares = "".join(f"{share(each, policy):>21.1%}" for each in columns)
    return f"{name:<44}{shares}{bill.shakes:>8}{bill.blind_edits:>6} of {bill.edits}"


def show(title, replays):
    print(f"{title:<44}" + "".join(f"{name:>21}" for name in COLUMNS) + "  shakes  blind edits")
    for name, columns in replays.items():
        print(row(f"{name} ({columns[0].requests})", columns, Policy.AUTO))
    for policy in (Policy.AUTO, *OTHERS):
        print(row(f"all sessions, {policy}", totals(replays), policy))


if __name__ == "__main__":
    show("With each session's meter", measure(sys.argv[1]))
    show("With 12,000 tokens of overhead", measure(sys.argv[1], Meter(12_000)))
