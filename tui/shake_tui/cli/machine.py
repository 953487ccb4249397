"""The commands that set shake up on this machine, and tell whether it works."""

from functools import partial

import click

import shake_core as core
from shake_core import HOSTS, tr_later
from shake_tui.cli import options, output
from shake_tui.cli.parsing import command
from shake_tui.format import json_output, reports

_host = click.argument("host", type=click.Choice(list(HOSTS)), required=False)


@command("install", tr_later("Set shake up inside a host, or inside every host that is found."))
@_host
@options.as_json
def install(host: str | None, as_json: bool) -> int:
    return _tell(core.install(host), as_json)


@command("uninstall", tr_later("Take shake out of a host again, or out of all."))
@_host
@options.as_json
def uninstall(host: str | None, as_json: bool) -> int:
    return _tell(core.uninstall(host), as_json)


def _tell(report: "core.SetupReport", as_json: bool) -> int:
    if report.done:
        output.tell(as_json, "\n".join(report.done))
    for failure in report.failed:
        output.remark(f"shake: {failure}")
    return int(bool(report.failed))


@command(
    "status",
    tr_later("Tell whether shake is set up and working, and what is pending."),
    tr_later("With a SESSION, it also gives that session's size and what each kind of shake would free."),
)
@options.session
@options.as_json
def status(name: str | None, as_json: bool) -> None:
    session = None if name is None else options.open_session(name)
    checkup = core.check_up()
    output.answer(
        as_json, partial(json_output.status, checkup, session), partial(reports.status, checkup, session)
    )


@command("auto", tr_later("Turn automatic shakes on or off, on every host that shake is installed in."))
@click.argument("switch", type=click.Choice(["on", "off"]))
@options.as_json
def auto(switch: str, as_json: bool) -> None:
    output.tell(as_json, core.set_auto(switch == "on"))


@command(
    "completion",
    tr_later("Print the script that lets a shell complete shake's commands."),
    tr_later(
        'For bash or zsh, put `eval "$(shake completion SHELL)"` in its start-up file. For fish, put '
        "`shake completion fish | source` there."
    ),
)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> int:
    from click.shell_completion import shell_complete

    return shell_complete(ctx.find_root().command, {}, "shake", "_SHAKE_COMPLETE", f"{shell}_source")
