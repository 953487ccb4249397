"""`shake replay`."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import isfinite

import click

import shake_core as core
from shake_core import Refused, Session, ShakeError, explain, tr, tr_later
from shake_tui.cli import options, output
from shake_tui.cli.options import ABOUT_SESSION, Overrides, open_session
from shake_tui.cli.parsing import command
from shake_tui.format import json_output, reports
from shake_tui.format.sessions import Replayed


def _not_negative(_: click.Context, __: click.Parameter, value: float | None) -> float | None:
    if value is not None and not (isfinite(value) and value >= 0):
        raise click.BadParameter(tr("give a number, 0 or more."))
    return value


_price = partial(click.option, callback=_not_negative)


@command("replay", tr_later("Show what automatic shakes would have saved in past sessions."), ABOUT_SESSION)
@click.argument("names", metavar="[SESSION...]", nargs=-1, shell_complete=options.complete_session)
@click.option("--all", "everything", is_flag=True, help=tr_later("Total every session on this machine."))
@_price("--cache-write", metavar="X", type=float, help=tr_later("Caching costs X times the input price."))
@_price(
    "--cache-read", metavar="X", type=float, help=tr_later("A cached token costs X times the input price.")
)
@_price("--cache-seconds", metavar="N", type=int, help=tr_later("The cache lasts N seconds."))
@options.as_json
@options.settings
def replay(
    names: Sequence[str],
    everything: bool,
    cache_write: float | None,
    cache_read: float | None,
    cache_seconds: int | None,
    as_json: bool,
    overrides: Overrides,
) -> None:
    if everything and names:
        raise click.UsageError(tr("Give sessions or --all, not both."))

    def run(session: Session) -> Replayed:
        made = core.replay(
            session, cache_write=cache_write, cache_read=cache_read, cache_seconds=cache_seconds
        )
        return Replayed(session.host.name, session.id, session.title, session.path, made)

    if everything:
        replayed = [each for each in _each_session(run, overrides) if each.replay.requests]
    else:
        replayed = [run(open_session(name, overrides)) for name in dict.fromkeys(names) or [None]]
    total = core.total_of(each.replay for each in replayed)
    output.answer(
        as_json, partial(json_output.replay, replayed, total), partial(reports.replay, replayed, total)
    )


def _each_session(run: Callable[[Session], Replayed], overrides: Overrides) -> Iterator[Replayed]:
    """One that cannot be read is named and left out."""
    settings = core.load_settings(core.Home.default().config_file).updated(overrides)
    if not (listings := core.list_sessions()):
        raise Refused(tr("No sessions were found; `shake list` says where it looked."))
    failures = []
    for listing in output.with_progress(listings, tr("Replaying"), lambda listing: listing.size):
        try:
            yield run(Session(listing.path, settings=settings))
        except (ShakeError, OSError) as error:
            failures.append(tr("Left out {id}: {reason}", id=listing.session_id, reason=explain(error)))
    for failure in failures:
        output.remark(failure)
