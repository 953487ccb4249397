"""What one operation does to a context. A host turns it into records."""

from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from shake_core.model.context import Mark, Message, Part
from shake_core.model.fragments import BLANK_STAMP, STAMP_KEY, Fragment, Stamp
from shake_core.model.records import Record, put
from shake_core.model.settings import Settings


class Edit(Struct, frozen=True):
    """New text for parts of a message: placeholders going in, or fragments coming back."""

    message: Message
    texts: Mapping[Part, str]
    fragments: tuple[Fragment, ...] = ()
    restored: tuple[str, ...] = ()


class Fold(Struct, frozen=True):
    """Neighbouring messages that give way to one digest. With no text, nothing is sent in their place."""

    messages: Sequence[Message]
    text: str
    fragments: tuple[Fragment, ...]
    carried: tuple[Fragment, ...]

    @property
    def records(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(key for message in self.messages for key in message.records))

    def stamp(self) -> Record:
        return replace(
            BLANK_STAMP,
            mark=Mark.DIGEST,
            fragments=self.fragments,
            folded=self.records,
            carried=self.carried,
        ).dump()


class Unfold(Struct, frozen=True):
    digest: Message
    records: Mapping[str, Record]
    """The folded records by key, in order."""


class Change(Struct, frozen=True):
    operation: str
    seq: int
    """The position that its refs carry."""
    settings: Settings
    in_turn: bool
    """The host itself will append the records, inside a turn that is open."""
    edits: Sequence[Edit] = ()
    folds: Sequence[Fold] = ()
    unfolds: Sequence[Unfold] = ()
    thinking: Sequence[Part] = ()
    """Thinking that has to leave with it."""
    thinking_fragments: tuple[Fragment, ...] = ()
    saved: int = 0
    skipped: int = 0
    usage: int = 0
    """What the host's own counter should say afterwards."""

    def __bool__(self) -> bool:
        return bool(self.edits or self.folds or self.unfolds)

    @property
    def fragments(self) -> list[Fragment]:
        edited = [fragment for edit in self.edits for fragment in edit.fragments]
        folded = [fragment for fold in self.folds for fragment in fold.fragments]
        return [*edited, *folded, *self.thinking_fragments]

    @property
    def restored(self) -> list[str]:
        return [*(ref for edit in self.edits for ref in edit.restored), *self._unfolded]

    @property
    def _unfolded(self) -> tuple[str, ...]:
        return tuple(ref for unfold in self.unfolds for ref in unfold.digest.refs)

    def closing_stamp(self) -> Record:
        """What no changed record says: the thinking that left, and the digests that are gone."""
        return replace(BLANK_STAMP, fragments=self.thinking_fragments, restored=self._unfolded).dump()

    def revised(self, current: Callable[[str], Record]) -> dict[str, Record]:
        """Each edited record, by key, with its new text and its stamp."""
        records: dict[str, Record] = {}
        for edit in self.edits:
            for key in dict.fromkeys(part.record for part in edit.texts):
                record = records[key] = records.get(key) or current(key)
                for part, text in edit.texts.items():
                    if part.record == key:
                        put(record, part.path, text)
                old = Stamp.on(record) or BLANK_STAMP
                added = tuple(fragment for fragment in edit.fragments if fragment.pieces[0].record == key)
                record[STAMP_KEY] = replace(
                    old,
                    mark=Mark.RESTORED if edit.restored else Mark.SHAKEN,
                    fragments=old.fragments + added,
                    restored=old.restored + tuple(ref for ref in old.refs if ref in edit.restored),
                ).dump()
        return records
