"""Where shake's command line differs from a stock click group: `shake SESSION`, and the user's language."""

import gettext
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import click

import shake_core as core
from shake_core import tr, tr_later
from shake_tui.cli import output
from shake_tui.format.columns import wrap


@contextmanager
def speaking(language: str) -> Iterator[None]:
    """Have click take its own messages from our catalogue.

    gettext goes by `LANGUAGE`, which is put back afterwards so that no host inherits it from us.
    """
    if not language:
        yield
        return
    gettext.bindtextdomain("shake", core.LOCALES)
    domain, before = gettext.textdomain(), os.environ.get("LANGUAGE")
    gettext.textdomain("shake")
    os.environ["LANGUAGE"] = language
    try:
        yield
    finally:
        gettext.textdomain(domain)
        del os.environ["LANGUAGE"]
        if before is not None:
            os.environ["LANGUAGE"] = before


class _Formatter(click.HelpFormatter):
    """Translates help as it is written, and wraps it by cells; click would count characters."""

    def write_text(self, text: str) -> None:
        for paragraph in tr(text).split("\n"):
            for line in wrap(paragraph, self.width - self.current_indent):
                self.write(f"{' ' * self.current_indent}{line}".rstrip() + "\n")

    def write_dl(self, rows: Iterable[tuple[str, str]], col_max: int = 30, col_spacing: int = 2) -> None:
        rows = list(rows)
        margin = self.current_indent + max(len(term) for term, _ in rows) + col_spacing
        for term, meaning in rows:
            lines = f"\n{' ' * margin}".join(wrap(tr(meaning), self.width - margin))
            self.write(f"{' ' * self.current_indent}{term}".ljust(margin) + lines + "\n")


class _Context(click.Context):
    formatter_class = _Formatter


class Command(click.Command):
    context_class = _Context

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        root = ctx.find_root().command
        with speaking(root.language if isinstance(root, Shake) else ""):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click would make it a failure.
            return output.reader_left()


class PassingOn(Command):
    """A command that gets whatever follows `--` as `flags`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.params["flags"] = args[end + 1 :]
        return super().parse_args(ctx, args[:end])

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- FLAGS...]"]


def command(
    name: str, summary: str, more: str = "", *, cls: type[Command] = Command, hidden: bool = False
) -> Callable[[Callable[..., Any]], Command]:
    """`summary` is its line in the list of commands, and `more` closes its own help."""
    return click.command(name, cls=cls, help=summary, short_help=summary, epilog=more or None, hidden=hidden)


def _print_version(ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted and not ctx.resilient_parsing:
        from importlib.metadata import version

        output.say(f"shake {version('shake-tui')}")
        ctx.exit()


class Shake(Command, click.Group):
    """With no command it runs `pick`, and with a session in a command's place, `review`.

    Only the module of the command that runs is imported.
    """

    def __init__(self, modules: Mapping[str, Sequence[str]], language: str) -> None:
        self.language = language
        self._module_of = {name: module for module, names in modules.items() for name in names}
        version = click.Option(
            ["--version"],
            is_flag=True,
            expose_value=False,
            callback=_print_version,
            help=tr_later("Show the version and exit."),
        )
        super().__init__(
            "shake",
            params=[version],
            help=tr_later(
                "See where a coding agent's context went, and swap old bulk for placeholders that can be "
                "read back.\n\n`shake` alone lists the sessions to pick from, and `shake SESSION` opens one."
            ),
            epilog=tr_later("New here? Try `shake demo`, then `shake install`."),
            subcommand_metavar="[SESSION | COMMAND ...]",
            context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
        )

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._module_of)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._module_of:
            return None
        members = vars(import_module(f"shake_tui.cli.{self._module_of[cmd_name]}")).values()
        return next(each for each in members if isinstance(each, Command) and each.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section(tr("Commands")):
            formatter.write_dl(list(self._summaries(ctx).items()))

    def _summaries(self, ctx: click.Context) -> dict[str, str]:
        commands = {name: self.get_command(ctx, name) for name in self._module_of}
        return {name: each.short_help or "" for name, each in commands.items() if each and not each.hidden}

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, args if ctx.resilient_parsing else self._command_first(ctx, args))

    def _command_first(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Options may stand before the command, as in `shake --json plan`."""
        places = [at for at, word in enumerate(args) if not word.startswith("-") and not _is_value(args, at)]
        if not places:
            return args if {"-h", "--help", "--version"} & {*args} else ["pick", *args]
        first, others = args[places[0]], args[: places[0]] + args[places[0] + 1 :]
        if first == "help":
            return [*others, "--help"]
        if first in self._module_of:
            return [first, *others]
        if _could_be_session(first) and (len(places) == 1 or Path(first).exists()):
            return ["review", *args]
        raise click.UsageError(self._no_such_command(ctx, first), ctx)

    def _no_such_command(self, ctx: click.Context, word: str) -> str:
        from difflib import get_close_matches

        for meant in get_close_matches(word, self._summaries(ctx), n=1, cutoff=0.7):
            return tr(
                "There is no command {word}; did you mean `shake {meant}`?", word=repr(word), meant=meant
            )
        return tr("There is no command {word}; `shake --help` lists them.", word=repr(word))


def _is_value(args: list[str], at: int) -> bool:
    """Whether this is the number that the option before it takes."""
    return at > 0 and args[at].isdecimal() and args[at - 1].startswith("--") and args[at - 1] != "--deep"


def _could_be_session(word: str) -> bool:
    """A plain word is taken for a mistyped command, unless a file or a session goes by it."""
    if not re.fullmatch(r"[^\W\d]+(-[^\W\d]+)*", word) or Path(word).exists():
        return True
    return any(listing.session_id.startswith(word) for listing in core.list_sessions())
