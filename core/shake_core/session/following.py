"""Keeping a transcript up to date with a log that grows, is replaced or moves."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shake_core.hosts.host import Host
from shake_core.hosts.transcript import Transcript
from shake_core.log.file import LogFile
from shake_core.model.callbacks import Progress
from shake_core.model.context import Context
from shake_core.model.errors import Held
from shake_core.model.language import tr
from shake_core.store.originals import Vault

_LEAF_SECONDS = 1.5
"""A host writes its log a little after it tells us where it is."""


class FollowedLog:
    """Reads only what is new, and derives the context once for each state of the log."""

    def __init__(self, path: Path, host: Host, host_folder: Path, vault: Vault) -> None:
        self.path, self.host, self.host_folder, self.vault = path, host, host_folder, vault
        self.lock = threading.RLock()
        self._location = path
        self._transcript: Transcript | None = None
        self._context: Context | None = None
        self._leaf: str | None = None

    @property
    def transcript(self) -> Transcript:
        with self.lock:
            if self._transcript is None:
                self.refresh()
            assert self._transcript
            return self._transcript

    @property
    def context(self) -> Context:
        with self.lock:
            transcript = self.transcript
            if self._context is None:
                self._context = transcript.context_or_nothing()
            return self._context

    def refresh(self, progress: Progress | None = None) -> bool:
        """Catch up with the log, and say whether it had changed."""
        with self.lock:
            transcript = self._transcript
            if transcript and not transcript.log.has_news():
                return False
            if not transcript or transcript.log.was_rewritten():
                transcript = self.unread()
            # A reading that fails or is abandoned must leave nothing half read behind.
            self._transcript = self._context = None
            transcript.live_leaf = self._leaf
            transcript.read(progress)
            self._transcript = transcript
            self.vault.seen_in(self.path, (each.copy for each in transcript.ledger.fragments.values()))
            return True

    def adopt(self, transcript: Transcript) -> None:
        """Go on from the rehearsal of a batch that is now in the log, which saves reading the log again."""
        with self.lock:
            self._transcript, self._context = transcript, None
            transcript.live_leaf = self._leaf = None

    @contextmanager
    def scratch(self) -> Iterator[Transcript]:
        """Lend a twin for a rehearsal, or else the transcript itself, after which the log is read afresh."""
        with self.lock:
            transcript = self.transcript
            if twin := transcript.twin():
                yield twin
                return
            try:
                yield transcript
            finally:
                self._transcript = self._context = None

    def unread(self) -> Transcript:
        """A transcript of its own, for reading the log from the start."""
        return self.host.transcript(LogFile(self._location), self.host_folder)

    def follow(self, leaf: str | None) -> None:
        """Catch up with a running host that says it is at this record. With None, go by the log alone."""
        deadline = time.monotonic() + _LEAF_SECONDS
        with self.lock:
            self.refresh()
            while leaf and next(self.transcript.versions(leaf), None) is None:
                if time.monotonic() > deadline:
                    raise Held(tr("{host} has not saved this turn yet; try again.", host=self.host.title))
                time.sleep(0.02)
                self.refresh()
            if leaf != self._leaf:
                self._leaf = self.transcript.live_leaf = leaf
                self._context = None

    @contextmanager
    def moved_to(self, path: Path) -> Iterator[None]:
        """Use the log at another place for a while, where its host has put it."""
        with self.lock:
            self._relocate(path)
            try:
                yield
            finally:
                self._relocate(self.path)

    def _relocate(self, path: Path) -> None:
        self._location = path
        if self._transcript:
            self._transcript.log.path = path
