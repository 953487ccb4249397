"""One branch of a pi log's tree, and which of its entries pi sends, by pi's `session-manager.ts`."""

from collections.abc import Mapping
from functools import cached_property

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
    """The entries from a root to a leaf."""

    def __init__(self, entries: Mapping[str, Entry], leaf: Entry | None) -> None:
        self.leaf = leaf
        self.path = _path_to(leaf, entries)
        self.sent = _after_compaction(self.path)
        """Those that still count. A compaction comes first, before the older entries that it kept."""
        self.edits = {entry.target: entry for entry in self.sent if entry.target}
        """By the id of its target, the edit that is in force."""

    @cached_property
    def positions(self) -> dict[str, int]:
        """By id, where each entry lies on the path."""
        return {entry.id: position for position, entry in enumerate(self.path)}

    @cached_property
    def by_key(self) -> dict[str, Entry]:
        return {entry.key: entry for entry in self.path}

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

    @cached_property
    def outdated_replies(self) -> set[str]:
        """The ids of the replies whose history has been edited or compacted since they were written."""
        outdated = set()
        first_changed = len(self.path)
        for position in reversed(range(len(self.path))):
            entry = self.path[position]
            if entry.first_kept is not None:
                first_changed = 0
            elif (target := self.positions.get(entry.target or "")) is not None and self.path[target].role:
                first_changed = min(first_changed, target)
            elif entry.role is Role.ASSISTANT and position > first_changed:
                outdated.add(entry.id)
        return outdated


def _path_to(leaf: Entry | None, entries: Mapping[str, Entry]) -> list[Entry]:
    path: list[Entry] = []
    entry = leaf
    while entry:
        path.append(entry)
        if len(path) > len(entries):
            raise entry.place.log.error(entry.place.line, tr("is its own ancestor"))
        entry = entries.get(entry.parent) if entry.parent else None
    return path[::-1]


def _after_compaction(path: list[Entry]) -> list[Entry]:
    compactions = [position for position, entry in enumerate(path) if entry.first_kept is not None]
    if not compactions:
        return path
    newest = compactions[-1]
    compaction = path[newest]
    kept = next(
        (position for position in range(newest) if path[position].id == compaction.first_kept), newest
    )
    return [compaction, *(entry for entry in path[kept:] if entry.first_kept is None)]
