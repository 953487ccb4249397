"""The commands that open a screen."""

import sys
from pathlib import Path

import shake_core as core
from shake_core import Home, Refused, Settings, tr, tr_later
from shake_tui.cli import options
from shake_tui.cli.options import ABOUT_SESSION, Overrides
from shake_tui.cli.parsing import command


@command("review", tr_later("Open a session on the screen, and choose what goes."), ABOUT_SESSION)
@options.session
@options.deep
@options.settings
def review(name: str | None, deep: bool, overrides: Overrides) -> int:
    return _run_app(options.find_log(name), deep, overrides)


@command("pick", tr_later("Pick from this machine's sessions."), hidden=True)
@options.deep
@options.settings
def pick(deep: bool, overrides: Overrides) -> int:
    return _run_app(None, deep, overrides)


@command("demo", tr_later("Try it on a throwaway sample session."))
@options.deep
@options.settings
def demo(deep: bool, overrides: Overrides) -> int:
    return _run_app(None, deep, overrides, demo=True)


def _run_app(log: Path | None, deep: bool, overrides: Overrides, *, demo: bool = False) -> int:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Refused(tr("The screen needs a terminal; in a script, use `shake list` or `shake plan`."))
    home = Home.default()
    (Settings() if demo else core.load_settings(home.config_file)).updated(overrides)  # Fail early.
    with core.counting_ahead(home, log) as count:
        from shake_tui.ui.opening import Opener

        opener = Opener(home, overrides, count)
        if log:
            opener.open_ahead(log)
        from shake_tui.ui.app import ShakeApp

        app = ShakeApp(log, opener, demo=demo, deep=deep)
        to_resume = app.run()
    if not demo:
        core.drop_unneeded_copies(home)
    if not to_resume:
        return app.return_code or 0
    from shake_tui.cli.shaking import start_host

    return start_host(core.launcher(core.Session(to_resume, home=home)))
