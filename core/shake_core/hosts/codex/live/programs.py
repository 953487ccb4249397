"""The programs of shake's that run beside Codex. Each imports only what it needs, since Codex waits for
some.
"""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from shake_core.hosts.codex.live.daemon import Daemon
from shake_core.hosts.codex.live.desk import Desk
from shake_core.hosts.codex.live.hook import run_hook, start_keeper
from shake_core.hosts.codex.live.nursery import hand_over, run_nursery
from shake_core.hosts.codex.live.server import serve_thread
from shake_core.hosts.host import Ask
from shake_core.hosts.mcp_server import import_library
from shake_core.store.home import Home


def run(ask: Ask, home: Home, folder: Path, arguments: Sequence[str]) -> None:
    desk = Desk(home, folder)
    match arguments:
        case ["hook"]:
            run_hook(ask, desk)
        case ["mcp"]:
            if not (start_keeper(desk) and hand_over(desk)):
                serve_thread(ask, desk)
        case ["nursery"]:
            import_library()
            run_nursery(desk, lambda: serve_thread(ask, desk))
        case ["keeper"]:
            from shake_core.hosts.codex.live.keeper import keep

            keep(ask, desk)
        case ["recover", thread]:
            from shake_core.hosts.codex.live.recovery import recover

            if daemon := Daemon.of(folder):  # Otherwise the next daemon's keeper does it.
                with closing(daemon):
                    recover(ask, desk, daemon, thread)
                start_keeper(desk)
        case _:
            raise SystemExit(f"unknown arguments: {arguments}")
