"""What one operation does to a context. A host turns it into records."""

from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from shake_core.model.context import Mark, Message, Part, PartKind
from shake_core.model.fragments import BLANK_STAMP, STAMP_KEY, Fragment, Stamp
from shake_core.model.records import Record, put
from shake_core.model.settings import Settings


class Edit(Struct, frozen=True):
    """New text for parts of a message: placeholders going in, or fragments coming back. An image that is
    given text turns into a text block.
    """

    message: Message
    texts: Mapping[Part, str]
    fragments: tuple[Fragment, ...] = ()
    restored: tuple[str, ...] = ()
    blocks: Mapping[Part, Record] = {}
    """The image that comes back in the place of each of these placeholders."""

    def put_into(self, record: Record, key: str, text_type: str = "text") -> None:
        """Change the parts that lie in the record with this key."""
        for part, text in self.texts.items():
            if part.record == key:
                is_image = part.kind is PartKind.IMAGE
                put(record, part.path, {"type": text_type, "text": text} if is_image else text)
        for part, block in self.blocks.items():
            if part.record == key:
                put(record, part.path[:-1], block)

    def stamp(self, key: str, old: Stamp) -> Stamp:
        """The stamp of the record with this key afterwards."""
        added = tuple(fragment for fragment in self.fragments if fragment.pieces[0].record == key)
        restored = set(self.restored)
        return replace(
            old,
            mark=Mark.RESTORED if restored else Mark.SHAKEN,
            fragments=old.fragments + added,
            restored=old.restored + tuple(ref for ref in old.refs if ref in restored),
        )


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

    def revised(self, current: Callable[[str], Record], text_type: str = "text") -> dict[str, Record]:
        """Each edited record, by key, with its new content and its stamp.

        `text_type` is what the host calls a text block in a message of the user's.
        """
        records: dict[str, Record] = {}
        for edit in self.edits:
            for key in dict.fromkeys(part.record for part in (*edit.texts, *edit.blocks)):
                record = records[key] = records.get(key) or current(key)
                edit.put_into(record, key, text_type)
                record[STAMP_KEY] = edit.stamp(key, Stamp.on(record) or BLANK_STAMP).dump()
        return records
