"""One session: its log as it is now, and what shake stores about it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from shake_core.hosts.host import Activity, Setup
from shake_core.model.callbacks import Count, Progress
from shake_core.model.errors import Refused
from shake_core.model.fragments import Fragment, Kind
from shake_core.model.language import tr
from shake_core.model.meter import Meter
from shake_core.model.records import parse
from shake_core.model.settings import Settings
from shake_core.rules.optional import is_optional
from shake_core.rules.plan import Plan, make_plan
from shake_core.session.discovery import host_of, locate
from shake_core.session.finding import MAX_MATCHES, Finder, Found
from shake_core.session.following import FollowedLog
from shake_core.session.measuring import Measurer
from shake_core.session.reading import Page, find_fragment, fragment_text, fragment_texts, page_of
from shake_core.store.choices import load_choices, save_choices
from shake_core.store.config import load_settings, reading_settings
from shake_core.store.home import Home, file_name
from shake_core.store.journal import Journal
from shake_core.store.originals import Vault
from shake_core.store.requests import Slot
from shake_core.tokens.counting import TokenCache, count_here


class Session(FollowedLog):
    """Opens a log's path, its folder, or a session id or unique prefix. Safe to share between threads.

    Nothing here writes to the log; see `schedule`, `cancel`, `apply` and `undo`.
    """

    def __init__(
        self,
        session: str | os.PathLike[str],
        *,
        home: Home | None = None,
        settings: Settings | None = None,
        host_folder: Path | None = None,
        count: Count = count_here,
        progress: Progress | None = None,
    ) -> None:
        path = locate(session)
        host = host_of(path)
        self.home = home or Home.default()
        super().__init__(path, host, host_folder or host.folder(), Vault(self.home.originals(host.name)))
        self._settings = settings
        self._last_read: tuple[Fragment, str] | None = None
        self.finder = Finder(self._texts)
        self.refresh(progress)
        self.id = self.transcript.session_id
        name = file_name(self.id, self.path)
        self.slot = Slot(self.home.requests, name, self.path)
        self.journal = Journal(self.home.data / "journal" / name, self.path)
        self._choices = self.home.data / "choices" / f"{name}.json"
        self._tokens = TokenCache(self.home.token_cache(self.path), count)
        self.measurer = Measurer(self.home, self.count, self.unread)

    @property
    def settings(self) -> Settings:
        """Those given when it was opened, or else `config.toml` as it is now."""
        return self._settings or load_settings(self.home.config_file)

    @property
    def title(self) -> str:
        return self.transcript.title

    @property
    def cwd(self) -> str:
        return self.transcript.cwd

    @property
    def read_only(self) -> str:
        """Why this log cannot be written, if it cannot."""
        with self.lock:
            _ = self.context
            return self.transcript.read_only

    @property
    def setup(self) -> Setup:
        return self.host.setup(self.host_folder, self.home)

    def activity(self) -> Activity:
        """Whether the host has the session open."""
        return self.host.activity(self.transcript, self.home)

    @property
    def notices(self) -> list[str]:
        """What a user should know about how whole the context is."""
        with self.lock:
            _ = self.context
            notices = self.transcript.notices
            if self.journal.interrupted():
                notices.append(tr("A write by shake was cut off; applying will finish it."))
            elif self.transcript.log.torn:
                notices.append(tr("The log ends in an unfinished record, which is left out."))
            return notices

    def count(self, texts: Sequence[str], progress: Progress | None = None) -> list[int]:
        """The tokens of each text."""
        with self.lock:
            return self._tokens.count(texts, progress)

    def save_counts(self) -> None:
        self._tokens.save()

    def meter(self) -> Meter:
        """The line from our counts to the provider's."""
        with self.lock:
            return self.measurer.meter(self.context)

    def plan(
        self,
        *,
        deep: bool = False,
        settings: Settings | None = None,
        choices: Mapping[str, bool] | None = None,
        progress: Progress | None = None,
    ) -> Plan:
        """What a shake would remove. It honours the remembered choices unless others are given."""
        with self.lock:
            try:
                # Looked up first, while a counting process may still be building its vocabulary.
                self.measurer.prices(self.context)
                plan = make_plan(
                    self.context,
                    settings or self.settings,
                    lambda texts: self.count(texts, progress),
                    deep=deep,
                    choices=self.choices() if choices is None else choices,
                    seq=self.transcript.position(in_turn=False),
                )
                return replace(plan, basis=self.measurer.basis(plan.context, plan.part_tokens))
            finally:
                progress = None  # The plan counts again when it is given choices, and nobody waits for that.
                self._tokens.save()

    def choices(self) -> dict[str, bool]:
        return load_choices(self._choices)

    def remember(self, choices: Mapping[str, bool]) -> None:
        """Keep (false) or remove (true) these messages, by key, in every later plan."""
        with self.lock:
            # A turn or a paste that the user took out must not go again by itself once it is put back.
            lasting = {key: remove for key, remove in choices.items() if not is_optional(key)}
            save_choices(self._choices, {**self.choices(), **lasting})

    def fragments(self) -> list[Fragment]:
        """What has been removed and not put back, oldest shake first."""
        with self.lock:
            _ = self.context  # Which branch is live decides what counts as removed.
            return self.transcript.ledger.removed()

    def text(self, ref: str) -> str:
        """A whole fragment."""
        with self.lock:
            fragment = find_fragment(self.transcript, ref)
            if not self._last_read or self._last_read[0] is not fragment:
                self._last_read = fragment, fragment_text(self.transcript, self.vault, fragment)
            return self._last_read[1]

    def read(self, ref: str, offset: int = 0, limit: int | None = None) -> Page:
        """`shake_read`: one page of a fragment."""
        return page_of(
            self.text(ref), offset, limit, self._settings or reading_settings(self.home.config_file)
        )

    def find(self, query: str, ref: str | None = None, *, limit: int = MAX_MATCHES) -> Found:
        """`shake_find`: plain text, whatever its case, in all that has been removed or in one fragment."""
        with self.lock:
            fragments = self.fragments() if ref is None else [find_fragment(self.transcript, ref)]
            return self.finder.find(fragments, query, limit)

    def _texts(self, fragments: Sequence[Fragment]) -> list[tuple[Fragment, str]]:
        with self.lock:
            texts = fragment_texts(self.transcript, self.vault, fragments)
        return [(fragment, texts[fragment.ref]) for fragment in fragments if fragment.ref in texts]

    def image(self, ref: str) -> bytes:
        """The file behind an image fragment."""
        with self.lock:
            if find_fragment(self.transcript, ref).kind is not Kind.IMAGE:
                raise Refused(tr("{ref} is not an image.", ref=ref))
            return self.host.image(parse(self.text(ref)), self.transcript)
