"""The command line: arguments in, an exit code out. Only the commands that open a screen import Textual."""

import argparse
import gc
import os
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from shake_core import HOSTS, Settings
from shake_core.model.errors import Refused, explain
from shake_core.model.text import printable
from shake_tui.cli import commands

_SCREEN = "[SESSION]"
_COMMANDS = {
    _SCREEN: (commands.screen, "review a session; without one, pick from this machine's", "settings"),
    "demo": (commands.demo, "try it on a throwaway sample session", "deep settings"),
    "list": (commands.list_, "list the sessions on this machine", "json"),
    "plan": (
        commands.plan,
        "show what would go; writes nothing to the session",
        "session deep json settings",
    ),
    "schedule": (commands.schedule, "shake at the host's next safe moment", "session deep json settings"),
    "cancel": (commands.cancel, "withdraw the pending request", "session json"),
    "apply": (
        commands.apply,
        "run the pending request, or else a fresh plan, now",
        "session deep json settings",
    ),
    "refs": (commands.refs, "list the removed fragments", "session json"),
    "read": (commands.read, "print a page of a removed fragment", "session page json settings"),
    "undo": (commands.undo, "put back these fragments, or the last shake", "session refs json"),
    "install": (commands.install, "give a host shake_read and scheduled shakes", "host json"),
    "uninstall": (commands.uninstall, "take shake out of a host again", "host json"),
    "resume": (commands.resume, "apply what is pending, then start the host on the session", "session"),
}
_SETTINGS = {
    "protectedTokens": ("--protected-tokens", "never touch the newest N tokens"),
    "toolTextMinTokens": ("--tool-text-min-tokens", "remove tool results of N tokens or more"),
    "assistantBlockMinTokens": ("--assistant-block-min-tokens", "remove reply blocks of N tokens or more"),
    "readDefaultLimit": ("--read-default-limit", "characters in a page"),
    "readMaxLimit": ("--read-max-limit", "the most characters in a page"),
}
_SESSION_HELP = "a log's path, its folder, or a session id or unique prefix"


def run() -> NoReturn:
    """The program. It skips the interpreter's tear-down, which takes a tenth of a large plan's time."""
    code = main()
    # A screen's last jobs, such as a write, have to finish.
    if threading.active_count() > 1:
        sys.exit(code)
    sys.stderr.flush()
    os._exit(code)


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    first = next((word for word in words if not word.startswith("-") and not word.isdecimal()), "")
    name = first if first in _COMMANDS else _SCREEN
    if name in words:
        words.remove(name)
    parser = _parser(name)
    if first == "help":
        words = ["--help"]
    elif name == _SCREEN and first.isalpha() and not Path(first).exists():
        from difflib import get_close_matches

        for meant in get_close_matches(first, _COMMANDS, n=1, cutoff=0.75):
            parser.error(f"there is no command {first!r}; did you mean `shake {meant}`?")
    arguments = parser.parse_args(words)
    arguments.overrides = {
        key: value for key in _SETTINGS if (value := getattr(arguments, key, None)) is not None
    }
    try:  # With the widest limits, so that only a value that can never be right counts as wrong usage.
        Settings(read_default_limit=1).updated(arguments.overrides)
    except Refused as error:
        parser.error(str(error))
    # A log makes millions of objects and no cycles, and a full collection would stall the screen.
    gc.set_threshold(50_000, 20, 1_000)
    try:
        code = _COMMANDS[name][0](arguments) or 0
        sys.stdout.flush()
        return code
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception as error:
        print(f"shake: {printable(explain(error))}", file=sys.stderr)
        return 1


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"shake {version('shake-tui')}")
        parser.exit()


def _parser(name: str) -> argparse.ArgumentParser:
    _, summary, wanted = _COMMANDS[name]
    if name == _SCREEN:
        listing = "\n".join(f"  shake {word:<10} {entry[1]}" for word, entry in _COMMANDS.items())
        parser = argparse.ArgumentParser(
            prog="shake",
            usage="shake [SESSION] [options]\n       shake COMMAND ...",
            description="See where a coding agent's context went, and swap old bulk for placeholders.\n\n"
            + listing,
            epilog="`shake COMMAND --help` describes a command.",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        parser.add_argument("session", nargs="?", metavar="SESSION", help=_SESSION_HELP)
        parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
        wanted += " deep"
    else:
        parser = argparse.ArgumentParser(
            prog=f"shake {name}", description=f"{summary[0].upper()}{summary[1:]}."
        )
    for group in wanted.split():
        _add(parser, group)
    return parser


def _add(parser: argparse.ArgumentParser, group: str) -> None:
    match group:
        case "session":
            parser.add_argument("session", metavar="SESSION", help=_SESSION_HELP)
        case "host":
            parser.add_argument("host", metavar="HOST", choices=list(HOSTS), help=", ".join(HOSTS))
        case "refs":
            parser.add_argument("refs", metavar="REF", nargs="*", default=[], help="as `shake refs` shows it")
        case "page":
            parser.add_argument("ref", metavar="REF", help="as `shake refs` shows it")
            parser.add_argument("--offset", metavar="N", type=int, default=0, help="start at this character")
            size = parser.add_mutually_exclusive_group()
            size.add_argument("--limit", metavar="N", type=int, help="print at most this many characters")
            size.add_argument("--all", action="store_true", help="print the whole fragment")
        case "deep":
            parser.add_argument("--deep", action="store_true", help="fold old steps into digests")
        case "json":
            parser.add_argument("--json", action="store_true", help="print JSON")
        case "settings":
            settings = parser.add_argument_group("settings, overriding config.toml")
            for key, (flag, meaning) in _SETTINGS.items():
                settings.add_argument(flag, dest=key, metavar="N", type=int, help=meaning)
