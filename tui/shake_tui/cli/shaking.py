"""The commands that plan a shake, carry it out or take it back."""

import sys
from collections.abc import Sequence
from functools import partial

import click

import shake_core as core
from shake_core import Refused, Session, tr, tr_later
from shake_tui.cli import options, output
from shake_tui.cli.options import ABOUT_SESSION, Overrides, open_session
from shake_tui.cli.parsing import PassingOn, command
from shake_tui.format import json_output, plans, reports


@command("plan", tr_later("Show what would go. It changes nothing."), ABOUT_SESSION)
@options.session
@options.deep
@options.as_json
@options.settings
def plan(name: str | None, deep: bool, as_json: bool, overrides: Overrides) -> None:
    session = open_session(name, overrides)
    request = core.pending(session)
    # With no flags it shows what `shake apply` would run.
    waiting = core.pending_plan(session) if request and not (deep or overrides) else None
    made = waiting or session.plan(deep=deep)
    output.answer(
        as_json,
        partial(json_output.plan, session, made, request),
        partial(reports.plan, session, made, request, frozen=waiting is not None),
    )


@command("schedule", tr_later("Shake at the host's next safe moment."), ABOUT_SESSION)
@options.session
@options.deep
@options.as_json
@options.settings
def schedule(name: str | None, deep: bool, as_json: bool, overrides: Overrides) -> None:
    output.report(as_json, core.schedule(open_session(name, overrides), deep=deep))


@command("cancel", tr_later("Withdraw the pending request."), ABOUT_SESSION)
@options.session
@options.as_json
def cancel(name: str | None, as_json: bool) -> None:
    output.report(as_json, core.cancel(open_session(name, to_read=True)))


@command("apply", tr_later("Shake now: run the pending request, or else a fresh plan."), ABOUT_SESSION)
@options.session
@options.deep
@options.as_json
@options.settings
def apply(name: str | None, deep: bool, as_json: bool, overrides: Overrides) -> None:
    session = open_session(name, overrides)
    if core.pending(session):
        if deep or overrides:
            output.remark(
                tr("A request is pending, so it runs as it was scheduled; cancel it first to plan afresh.")
            )
    elif deep and not (session.read_only or session.context.traits.unfolds):
        _confirm_deep(session)
    output.report(as_json, core.apply(session, deep=deep))


def _confirm_deep(session: Session) -> None:
    made = session.plan(deep=True)
    if made.saved and (warning := plans.no_way_back(made, session.host.title)):
        output.remark(warning)
        if sys.stdin.isatty() and not output.agrees(tr("{totals}. Apply it?", totals=plans.totals(made))):
            raise Refused(tr("Not applied; nothing changed."))


@command("undo", tr_later("Put back these fragments, or the last shake."), ABOUT_SESSION)
@click.argument(
    "words", metavar="[SESSION] [REF...]", nargs=-1, shell_complete=options.complete_session_or_ref
)
@options.as_json
def undo(words: Sequence[str], as_json: bool) -> None:
    name, refs = options.session_and_refs(words)
    output.report(as_json, core.undo(open_session(name, to_read=True), refs))


@command(
    "resume",
    tr_later("Run what is pending, then start the host on the session, with any flags after `--`."),
    ABOUT_SESSION,
    cls=PassingOn,
)
@options.session
def resume(name: str | None, flags: Sequence[str]) -> int:
    launch = core.launcher(open_session(name), flags)
    if launch.warning:
        output.remark(launch.warning)
        if not sys.stdin.isatty():
            raise Refused(tr("That needs your consent, so run it in a terminal; nothing was started."))
        if not output.agrees(tr("Start it?")):
            raise Refused(tr("Nothing was started."))
    return start_host(launch)


def start_host(launch: "core.Launch") -> int:
    outcome = launch.apply_pending()
    output.say(tr("Nothing was pending.") if outcome.result is core.Result.NOTHING else outcome.message)
    output.say(launch.announcement)
    sys.stdout.flush()
    return launch.start()
