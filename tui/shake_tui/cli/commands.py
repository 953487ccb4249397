"""What each command does. Results go to stdout, and remarks about them to stderr."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import msgspec

import shake_core as core
from shake_core import HOSTS, Held, Home, Outcome, Page, Refused, Session, Settings, ShakeError
from shake_core.hosts.host import Setup
from shake_core.model.text import printable
from shake_core.operations.status import pending
from shake_core.session.discovery import drop_unneeded_copies, locate
from shake_core.store.config import load_settings
from shake_core.tokens.counting import CountingProcess
from shake_tui.format import plans as phrases
from shake_tui.format import reports


def screen(arguments: Namespace) -> int:
    log = locate(arguments.session) if arguments.session is not None else None
    _require_terminal()
    return _run_app(log, Home.default(), arguments)


def demo(arguments: Namespace) -> int:
    _require_terminal()
    return _run_app(None, Home.default(), arguments, demo=True)


def list_(arguments: Namespace) -> None:
    rows = []
    for listing in core.list_sessions():
        title = cwd = ""
        with suppress(ShakeError, OSError):  # A damaged log is still listed; opening it says what is wrong.
            start = listing.glance()
            title, cwd = start.title, start.cwd
        rows.append(reports.listing_data(listing, title, cwd))
    _show(arguments, rows, reports.listing_text)
    drop_unneeded_copies(Home.default())


def plan(arguments: Namespace) -> None:
    session = _open(arguments)
    made, waiting = session.plan(deep=arguments.deep), pending(session) is not None
    if arguments.json:
        _print_json(reports.plan_data(session, made, waiting))
    else:
        _print(reports.plan_text(session, made, waiting))


def schedule(arguments: Namespace) -> None:
    _tell(arguments, core.schedule(_open(arguments), deep=arguments.deep))


def cancel(arguments: Namespace) -> None:
    _tell(arguments, core.cancel(_open(arguments)))


def apply(arguments: Namespace) -> None:
    session = _open(arguments)
    if pending(session):
        if arguments.deep or arguments.overrides:
            _remark("A request is pending, so it runs as it was scheduled; cancel it first to plan afresh.")
    elif arguments.deep and not (session.transcript.read_only or session.context.traits.unfolds):
        made = session.plan(deep=True)
        if made.saved and (warning := phrases.no_way_back(made, session.host.title)):
            _remark(warning)
            if sys.stdin.isatty() and not _agrees(f"{phrases.totals(made)}. Apply it?"):
                raise Refused("Not applied; nothing changed.")
    _tell(arguments, core.apply(session, deep=arguments.deep))


def refs(arguments: Namespace) -> None:
    _show(arguments, list(map(reports.fragment_data, _open(arguments).fragments())), reports.fragments_text)


def read(arguments: Namespace) -> None:
    session = _open(arguments)
    page = session.read(arguments.ref, arguments.offset, arguments.limit)
    if arguments.all:
        page = Page(session.text(arguments.ref)[page.offset :], page.offset, page.total_length, None, True)
    if arguments.json:
        _print_json(msgspec.to_builtins(page))
        return
    if sys.stdout.isatty():
        _print(page.text)
    else:  # A pipe or a file gets the text exactly.
        sys.stdout.buffer.write(page.text.encode("utf-8", "surrogatepass"))
    sys.stdout.flush()
    if not page.done:
        _remark(
            f"\n{page.total_length:,} characters in all; go on with --offset "
            f"{page.next_offset}, or use --all."
        )


def undo(arguments: Namespace) -> None:
    _tell(arguments, core.undo(_open(arguments), arguments.refs))


def install(arguments: Namespace) -> None:
    _say(arguments, {"message": _setup(arguments).install()})


def uninstall(arguments: Namespace) -> None:
    done = _setup(arguments).uninstall()
    _say(arguments, {"message": f"{done} Shaken sessions still open, and `shake read` still works."})


def resume(arguments: Namespace) -> int:
    return _resume(_open(arguments))


def _resume(session: Session) -> int:
    from shake_core.operations.resuming import launcher

    launch = launcher(session)
    try:
        outcome = core.apply_pending(session)
        _print("Nothing was pending." if outcome.result is core.Result.NOTHING else outcome.message)
    except Held as obstacle:  # Such as a turn that was cut off, which starting the host is the cure for.
        if session.journal.interrupted():
            raise
        _remark(str(obstacle))
    _print(launch.announcement)
    sys.stdout.flush()
    return launch.start()


def _run_app(log: Path | None, home: Home, arguments: Namespace, *, demo: bool = False) -> int:
    (Settings() if demo else load_settings(home.config_file)).updated(arguments.overrides)  # Fail early.
    with closing(CountingProcess()) as count:
        if not (log and home.token_cache(log).exists()):
            count.start()
        from shake_tui.ui.app import ShakeApp

        app = ShakeApp(log, home, arguments.overrides, count, demo=demo, deep=arguments.deep)
        to_resume = app.run()
    if not demo:
        drop_unneeded_copies(home)
    return _resume(Session(to_resume, home=home)) if to_resume else app.return_code or 0


def _open(arguments: Namespace) -> Session:
    home = Home.default()
    settings = load_settings(home.config_file).updated(arguments.overrides)
    session = Session(arguments.session, home=home, settings=settings)
    for notice in session.notices:
        _remark(notice)
    return session


def _setup(arguments: Namespace) -> Setup:
    host = HOSTS[arguments.host]
    return host.setup(host.folder(), Home.default())


def _require_terminal() -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Refused("The screen needs a terminal; in a script, use `shake list` or `shake plan SESSION`.")


def _agrees(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _tell(arguments: Namespace, outcome: Outcome) -> None:
    _say(arguments, msgspec.to_builtins(outcome))


def _say(arguments: Namespace, data: Any) -> None:
    _show(arguments, data, lambda data: data["message"])


def _show(arguments: Namespace, data: Any, as_text: Callable[[Any], str]) -> None:
    if arguments.json:
        _print_json(data)
    else:
        _print(as_text(data))


def _print_json(data: Any) -> None:
    print(json.dumps(data))


def _print(text: str) -> None:
    encoding = sys.stdout.encoding
    print(printable(text).encode(encoding, "replace").decode(encoding))


def _remark(text: str) -> None:
    print(printable(text), file=sys.stderr)
