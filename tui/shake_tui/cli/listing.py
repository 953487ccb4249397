"""`shake list`, and the filters that choose among this machine's sessions."""

import re
import shutil
import sys
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click

import shake_core as core
from shake_core import HOSTS, Home, Refused, Session, ShakeError, tr, tr_later
from shake_tui.cli import options, output
from shake_tui.cli.parsing import command
from shake_tui.format import json_output, reports
from shake_tui.format.numbers import DAY
from shake_tui.format.sessions import DAMAGED, Entry, here_first

MEASURED = 20
"""Measuring reads a whole log, so unless `--limit` asks for more, only so many sessions are."""

_SECONDS = {"m": 60, "h": 3600, "d": DAY, "w": 7 * DAY}


def _seconds(_: click.Context, __: click.Parameter, age: str | None) -> float | None:
    if age is None:
        return None
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?)([mhdw])", age)):
        raise click.BadParameter(tr("give an age such as 30m, 12h, 7d or 2w."))
    return float(found[1]) * _SECONDS[found[2]]


@command("list", tr_later("List the sessions on this machine, this folder's first, with what could go."))
@click.option(
    "--host",
    "hosts",
    metavar="HOST",
    type=click.Choice(list(HOSTS)),
    multiple=True,
    help=tr_later("Only this host's."),
)
@click.option(
    "--folder",
    metavar="FOLDER",
    type=click.Path(path_type=Path, readable=False),
    help=tr_later("Only those started in this folder or below it, such as `.`."),
)
@click.option(
    "--since",
    metavar="AGE",
    callback=_seconds,
    help=tr_later("Only those written within 30m, 12h, 7d or the like."),
)
@click.option("--limit", metavar="N", type=int, help=tr_later("Only the first N, all of them measured."))
@options.as_json
def list_(
    hosts: Sequence[str], folder: Path | None, since: float | None, limit: int | None, as_json: bool
) -> None:
    if limit is not None and limit < 1:
        raise click.UsageError(tr("--limit takes a number from 1 up."))
    listings = core.list_sessions()
    entries = here_first(
        Entry.glanced(listing)
        for listing in listings
        if (not hosts or listing.host.name in hosts)
        and (since is None or time.time() - listing.modified <= since)
    )
    if folder:
        entries = [entry for entry in entries if entry.is_under(folder.expanduser().resolve())]
    entries = entries[:limit]
    _measure(entries[: limit or MEASURED])
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    ids = [listing.session_id for listing in listings]
    output.answer(
        as_json, partial(json_output.sessions, entries), partial(reports.sessions, entries, ids, width)
    )
    if len(entries) > (limit or MEASURED) and not as_json:
        output.remark(tr("The first {count} are measured; --limit N measures N.", count=MEASURED))
    core.drop_unneeded_copies(Home.default())


def _measure(entries: Sequence[Entry]) -> None:
    remarks = set()
    for entry in output.with_progress(entries, tr("Measuring"), lambda entry: entry.listing.size):
        try:
            entry.measure(Session(entry.listing.path))
        except Refused as reason:  # Such as a mistake in the settings. The ids are still of use.
            remarks.add(str(reason))
        except (ShakeError, OSError):  # Opening it says what is wrong.
            entry.state = DAMAGED
    for remark in sorted(remarks):
        output.remark(remark)
