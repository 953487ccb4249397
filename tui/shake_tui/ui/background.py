"""Running a screen's slow work off its thread."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

_Result = TypeVar("_Result")
_STINT, _PAUSE = 0.002, 0.0003


class Abandoned(Exception):
    """The screen that wanted this work has gone."""


class Background:
    """One thread, so that jobs run in the order in which they were asked for. Those that report progress
    stop when it closes; the others, which are the ones that write, always finish.
    """

    def __init__(self) -> None:
        self.share = 0.0
        self._pool = ThreadPoolExecutor(1)
        self._closed = False
        self._next_pause = 0.0

    def run(self, job: Callable[[], _Result]) -> "asyncio.Future[_Result]":
        running = asyncio.wrap_future(self._pool.submit(job))
        waiting = asyncio.shield(running)
        # asyncio prints a traceback for a failure that nobody has asked about, as when the screen has gone.
        for future in (running, waiting):
            future.add_done_callback(lambda done: done.cancelled() or done.exception())
        return waiting

    def progress(self, share: float) -> None:
        if self._closed:
            raise Abandoned
        self.share = share
        # Reading lets go of the interpreter so often and so briefly that the screen's thread is never
        # forced in, and seldom wins it. So step aside now and then.
        if time.perf_counter() > self._next_pause:
            time.sleep(_PAUSE)
            self._next_pause = time.perf_counter() + _STINT

    def close(self) -> None:
        self._closed = True
        self._pool.shutdown(wait=False)
