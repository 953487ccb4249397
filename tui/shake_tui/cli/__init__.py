"""The command line: arguments in, an exit code out. Only the commands that open a screen import Textual."""

import gc
import os
import sys
import threading
from collections.abc import Sequence
from typing import NoReturn

import click

from shake_core import Home, explain, use_language
from shake_tui.cli import output
from shake_tui.cli.parsing import Shake, speaking

_MODULES = {
    "screens": ("review", "demo", "pick"),
    "shaking": ("plan", "apply", "schedule", "cancel", "undo", "resume"),
    "reading": ("find", "refs", "read"),
    "listing": ("list",),
    "replaying": ("replay",),
    "machine": ("status", "auto", "install", "uninstall", "completion"),
}
"""The commands of each module, in the order of the help."""


def run() -> NoReturn:
    """The program. It skips the interpreter's tear-down, which takes a tenth of a large plan's time."""
    code = main()
    # A screen's last jobs, such as a write, have to finish.
    if threading.active_count() > 1:
        sys.exit(code)
    sys.stderr.flush()
    os._exit(code)


def main(argv: Sequence[str] | None = None) -> int:
    output.set_encodings()
    language = use_language(Home.default().config_file)
    # Starting up and reading a log make many objects and few cycles, and a collection stalls the screen.
    gc.set_threshold(200_000, 20, 1_000)
    try:
        code = Shake(_MODULES, language).main(argv, "shake", standalone_mode=False, windows_expand_args=False)
        sys.stdout.flush()
    except click.ClickException as error:
        with speaking(language):
            error.show()
        return error.exit_code
    except (KeyboardInterrupt, click.Abort):
        return 130
    except BrokenPipeError:
        return output.reader_left()
    except Exception as error:
        output.remark(f"shake: {explain(error)}")
        return 1
    return int(code or 0)
