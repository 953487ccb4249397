"""A host's interactive interface, under a tmux server of its own."""

import shutil
import subprocess
import time
from pathlib import Path
from tempfile import mkdtemp

from tests.support.agents.agent import unavailable, until


class Tmux:
    """Runs the command until it is closed. Use it with `contextlib.closing`."""

    def __init__(self, command, env, cwd, size=(120, 100)):
        self._program = shutil.which("tmux") or unavailable("tmux is not installed")
        self._env, self._cwd = env, cwd
        self._folder = Path(mkdtemp())  # A socket's path has to be shorter than pytest's folders allow.
        self._call("new-session", "-d", "-x", str(size[0]), "-y", str(size[1]), *map(str, command))

    def _call(self, *arguments):
        command = [self._program, "-u", "-f", "/dev/null", "-S", self._folder / "socket", *arguments]
        return subprocess.run(command, env=self._env, cwd=self._cwd, capture_output=True, text=True).stdout

    @property
    def running(self):
        return bool(self._call("list-sessions"))

    def screen(self, *, colours=False):
        return self._call("capture-pane", "-p", "-e" if colours else "-J")

    def press(self, *keys):
        self._call("send-keys", *keys)

    def type(self, text):
        self._call("send-keys", "-l", "--", text)

    def enter(self, text):
        self.type(text)
        time.sleep(0.4)  # An Enter that comes with the text is taken for part of a paste.
        self.press("Enter")

    def until(self, condition, seconds=90):
        try:
            return until(condition, seconds)
        except AssertionError:
            raise AssertionError(f"timed out with this on the screen:\n{self.screen().rstrip()}") from None

    def wait_for(self, text, times=1):
        self.until(lambda: self.screen().count(text) >= times)

    def close(self):
        self._call("kill-server")
        shutil.rmtree(self._folder, ignore_errors=True)
