"""Starting MCP servers that are up at once.

Importing the MCP library takes about a second, and after a reload Codex sends its next request without the
tools of a server that takes that long. So the keeper has one process import it, which forks for each thread.
"""

import os
import select
import signal
import socket
import sys
from collections.abc import Callable
from pathlib import Path

from shake_core.hosts.codex.live.desk import Desk

_SOCKET = "nursery.sock"
_STREAMS = (0, 1)


def hand_over(desk: Desk) -> bool:
    """Have a forked server take this process's input and output, and wait for its end. False if none does."""
    if sys.platform == "win32":
        return False
    with socket.socket(socket.AF_UNIX) as nursery:
        try:
            desk.enter()
            nursery.connect(_SOCKET)
            socket.send_fds(nursery, [b"."], _STREAMS)
            if not nursery.recv(1):
                return False
        except OSError:
            return False
        nursery.recv(1)
    return True


def run_nursery(desk: Desk, serve: Callable[[], None]) -> None:
    """Until the keeper ends, which closes standard input. The servers live on for as long as their
    threads.
    """
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    desk.enter()
    Path(_SOCKET).unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(_SOCKET)
        listener.listen()
        while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
            with listener.accept()[0] as waiting:
                if not os.fork():
                    listener.close()
                    _take_over(waiting)
                    serve()
                    return


def _take_over(waiting: socket.socket) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for stream, theirs in zip(_STREAMS, socket.recv_fds(waiting, 1, len(_STREAMS))[1], strict=True):
        os.dup2(theirs, stream)
        os.close(theirs)
    waiting.sendall(b".")
