"""What all of the benchmark's sections share: a scratch HOME, the logs, and the table."""

import os
import shutil
import subprocess
import sys
from functools import cached_property
from pathlib import Path

from shake_core import Home
from tests.benchmark import logs
from tests.benchmark.running import cost_of
from tests.support.scribes import SCRIBES

PEER = "cozempic==1.8.39"
OFFLINE = ["unshare", "--map-root-user", "--net"]
SHAKE = Path(sys.executable).with_name("shake")
TIMED_HOSTS = ("claude-code", "dsh")


class Bench:
    def __init__(self, folder, sources, repeats, peer):
        self.folder, self.sources, self.repeats, self._peer = folder, sources, repeats, peer
        self._pip_environment = dict(os.environ)
        self.home = Home.at(folder / "home" / "shake")
        self.env = {
            "HOME": str(folder / "home"),
            "SHAKE_HOME": str(self.home.data),
            "PATH": os.defpath,
            "LANG": "C.UTF-8",
        }
        os.environ.clear()  # This process opens sessions too, and must not reach a real host's folder.
        os.environ.update(self.env)
        self._logs = {}

    @cached_property
    def peer(self):
        if self._peer:
            return self._peer
        venv = self.folder / "peer"
        for command in ([sys.executable, "-m", "venv", venv], [venv / "bin/pip", "install", "--quiet", PEER]):
            subprocess.run(command, env=self._pip_environment, check=True)
        return venv / "bin/cozempic"

    def log(self, host, megabytes):
        """Up to 100 MB it is all context. A larger one has a compaction every 4 MB."""
        if (host, megabytes) not in self._logs:
            scribe = SCRIBES[host](megabytes, folder=self.folder / host)
            if host == "claude-code" and megabytes <= 100:
                logs.chain(self.sources, scribe.log, megabytes)
            else:
                logs.retell(
                    self.sources, scribe, megabytes=megabytes, compact_every=4 if megabytes > 100 else None
                )
            self._logs[host, megabytes] = scribe.log
        return self._logs[host, megabytes]

    def copy(self, log):
        """Beside the original, so that it is locked and found like one."""
        folder = log.parent.with_name("copy")
        folder.mkdir(exist_ok=True)
        return Path(shutil.copy(log, folder))

    def forget_counts(self):
        """As for a log never seen before. What is cached for a model, such as its prices, stays."""
        shutil.rmtree(self.home.cache / "tokens", ignore_errors=True)

    def shake(self, *arguments):
        return cost_of([*OFFLINE, SHAKE, *arguments], self.env)


def row(what, host, measured, ratio=""):
    print(f"| {what} | {host} | {measured} | {ratio} |", flush=True)
