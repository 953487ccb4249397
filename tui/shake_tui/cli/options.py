"""The arguments and options that several commands share, and opening the session that they name."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

import shake_core as core
from shake_core import Home, Refused, Settings, ShakeError, tr, tr_later
from shake_tui.cli import output

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_Function = TypeVar("_Function", bound=Callable[..., Any])
Overrides = Mapping[str, int]

ABOUT_SESSION = tr_later(
    "SESSION is a log's path, its folder, or a session id or unique prefix. Left out, it is the newest "
    "session of the current folder."
)
_SETTINGS = {
    "--protected-tokens": ("protectedTokens", tr_later("Never touch the newest N tokens.")),
    "--tool-text-min-tokens": ("toolTextMinTokens", tr_later("Remove tool results of N tokens or more.")),
    "--assistant-block-min-tokens": (
        "assistantBlockMinTokens",
        tr_later("Remove reply blocks of N tokens or more."),
    ),
    "--read-default-limit": ("readDefaultLimit", tr_later("The characters in a page.")),
    "--read-max-limit": ("readMaxLimit", tr_later("The most characters in a page.")),
}


def complete_session(_: click.Context, __: click.Parameter, typed: str) -> "list[CompletionItem]":
    """The ids that start so, or else files."""
    from click.shell_completion import CompletionItem

    matching = [each for each in core.list_sessions() if each.session_id.startswith(typed)]
    ids = [CompletionItem(core.printable(each.session_id), help=each.host.title) for each in matching]
    return ids or [CompletionItem(typed, type="file")]


def complete_session_or_ref(
    ctx: click.Context, param: click.Parameter, typed: str
) -> "Sequence[CompletionItem | str]":
    name, refs = session_and_refs(ctx.params.get("words") or ())
    if name is None and not refs and not is_ref(typed):
        return complete_session(ctx, param, typed)
    with suppress(ShakeError, OSError):
        return [
            each.ref
            for each in core.Session(name or core.newest_session().path).fragments()
            if each.ref.startswith(typed)
        ]
    return []


session = click.argument("name", metavar="[SESSION]", required=False, shell_complete=complete_session)
deep = click.option("--deep", is_flag=True, help=tr_later("Fold old steps into digests."))
as_json = click.option("--json", "as_json", is_flag=True, help=tr_later("Print JSON."))


def settings(function: _Function) -> _Function:
    """The five settings as flags. The command gets those that were given as `overrides`."""
    for flag, (_, meaning) in reversed(_SETTINGS.items()):
        add = click.option(flag, metavar="N", type=int, help=meaning, expose_value=False, callback=_override)
        function = add(function)
    return function


def _override(ctx: click.Context, param: click.Parameter, value: int | None) -> None:
    overrides = ctx.params.setdefault("overrides", {})
    if value is not None:
        key = _SETTINGS[param.opts[0]][0]
        try:  # With the widest limits, so that only a value that can never be right counts as wrong usage.
            Settings(read_default_limit=1).updated({key: value})
        except Refused as error:
            raise click.UsageError(str(error), ctx) from None
        overrides[key] = value


def is_ref(word: str) -> bool:
    return word.startswith("shake:")


def session_and_refs(words: Sequence[str]) -> tuple[str | None, Sequence[str]]:
    return (words[0], words[1:]) if words and not is_ref(words[0]) else (None, words)


def session_and_last(words: Sequence[str], usage: str) -> tuple[str | None, str]:
    """For a command whose one required word comes after the session, which may be left out."""
    if not 1 <= len(words) <= 2:
        raise click.UsageError(usage)
    return words[0] if len(words) == 2 else None, words[-1]


def find_log(name: str | None) -> Path:
    if name is None:
        return core.newest_session().path
    # A path needs no host's code, so the token counter can be started before that is loaded.
    return Path(name).resolve() if os.path.isfile(name) else core.locate(name)  # noqa: PTH113 - never raises.


def open_session(
    name: str | None, overrides: Overrides | None = None, *, to_read: bool = False
) -> "core.Session":
    """One that is opened `to_read` does not mind a mistake in `config.toml`."""
    home = Home.default()
    load = core.reading_settings if to_read else core.load_settings
    settings = load(home.config_file).updated(overrides or {})
    log = find_log(name)
    if to_read:
        opened = core.Session(log, home=home, settings=settings)
    else:
        count = click.get_current_context().with_resource(core.counting_ahead(home, log))
        opened = core.Session(log, home=home, settings=settings, count=count)
    if name is None:
        output.remark(
            tr(
                "Using this folder's newest session: “{title}” ({host}, {id}).",
                title=core.one_line(opened.title, 50) or tr("Untitled"),
                host=opened.host.title,
                id=opened.id,
            )
        )
    for notice in opened.notices:
        output.remark(notice)
    return opened
