"""One branch of a pi log's tree, and which of its entries pi sends, by pi's `session-manager.ts`."""

from collections.abc import Mapping

from msgspec import Struct

from shake_core.hosts.pi.preface import Note
from shake_core.log.file import Place
from shake_core.model.context import Binding, Role
from shake_core.model.fragments import Stamp
from shake_core.model.language import tr
from shake_core.model.usage import Usage


class Entry(Struct, gc=False):
    id: str
    parent: str | None
    key: str
    """The id that it had when it was first written. shake's format 1 copied entries under new ids."""
    type: str
    place: Place
    stamp: Stamp | None = None
    role: Role | None = None
    """That of the message which it contributes, if any."""
    first_kept: str | None = None
    """For a compaction, the id from which on older entries are still sent."""
    target: str | None = None
    """For an edit, the id of the entry whose content it replaces."""
    omits: bool = False
    """For an edit, that it takes its target out of the context."""
    note: Note | None = None
    """For an edit of shake's."""
    model: tuple[str, str] | None = None
    """For a reply or a change of model, the provider and the model."""
    usage: Usage | None = None
    binding: Binding = Binding.FREE
    failed: bool = False
    """For a reply, that it ended in an error."""


class Branch:
    """The entries from a root to a leaf. It grows with the log, so a step costs the same at any length."""

    def __init__(self) -> None:
        self.path: list[Entry] = []
        self.positions: dict[str, int] = {}
        """By id, where each entry lies on the path."""
        self.by_key: dict[str, Entry] = {}
        self.stamps: list[Stamp] = []
        self.sent: list[Entry] = []
        """Those that still count. A compaction comes first, before the older entries that it kept."""
        self.edits: dict[str, Entry] = {}
        """By the id of its target, the edit that is in force."""
        self.outdated: set[str] = set()
        """The ids of the replies whose history has been edited or compacted since they were written."""
        self._current_replies: list[Entry] = []
        self._shown: list[Entry] | None = []

    @property
    def leaf(self) -> Entry | None:
        return self.path[-1] if self.path else None

    def leading_to(self, leaf: Entry | None, entries: Mapping[str, Entry]) -> "Branch":
        """This branch made longer if the leaf descends from it, and otherwise a new one."""
        new: list[Entry] = []
        entry, tip = leaf, self.leaf
        while entry and entry is not tip:
            new.append(entry)
            if len(new) > len(entries):
                raise entry.place.log.error(entry.place.line, tr("is its own ancestor"))
            entry = entries.get(entry.parent) if entry.parent else None
        branch = self if entry is tip else Branch()
        for each in reversed(new):
            branch._add(each)
        return branch

    @property
    def shown(self) -> list[Entry]:
        """The entries that have a message in the context. That of a silent fold is empty."""
        if self._shown is None:
            edits = self.edits
            self._shown = [
                entry
                for entry in self.sent
                if entry.role and not ((edit := edits.get(entry.id)) and edit.omits and not edit.stamp)
            ]
        return self._shown

    @property
    def model(self) -> tuple[str, str]:
        """The provider and the model that the next request would go to."""
        return next((entry.model for entry in reversed(self.path) if entry.model), ("", ""))

    @property
    def usage(self) -> int | None:
        """The provider's last count. After an edit or a compaction pi goes by an estimate of its own."""
        for entry in reversed(self.path):
            if entry.target or entry.first_kept is not None:
                break
            if entry.usage:
                return entry.usage.input + entry.usage.output
        return None

    def _add(self, entry: Entry) -> None:
        if entry.first_kept is not None:
            self._compact(entry)
        else:
            self.sent.append(entry)
            if entry.target:
                self._edit(entry.target, entry)
            elif entry.role and self._shown is not None:
                self._shown.append(entry)
        self.positions[entry.id], self.by_key[entry.key] = len(self.path), entry
        self.path.append(entry)
        if entry.stamp:
            self.stamps.append(entry.stamp)
        if entry.role is Role.ASSISTANT:
            self._current_replies.append(entry)

    def _edit(self, target: str, edit: Entry) -> None:
        self.edits[target], self._shown = edit, None
        if (position := self.positions.get(target)) is not None and self.path[position].role:
            self._outdate_after(position)

    def _compact(self, compaction: Entry) -> None:
        first_kept = self.positions.get(compaction.first_kept or "", len(self.path))
        self.sent = [compaction, *(entry for entry in self.path[first_kept:] if entry.first_kept is None)]
        self.edits, self._shown = {entry.target: entry for entry in self.sent if entry.target}, None
        self._outdate_after(-1)

    def _outdate_after(self, position: int) -> None:
        replies = self._current_replies
        while replies and self.positions[replies[-1].id] > position:
            self.outdated.add(replies.pop().id)
