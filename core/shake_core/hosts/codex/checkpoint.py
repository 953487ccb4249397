"""What shake adds to the payload of a `compacted` record. Codex drops unknown keys from the items themselves.

`shakeItems` runs parallel to the replacement history. It holds each item's stamp, or from layout 2 on just
its key if the stamp is the one that the item had before. `shakeSilent` holds the stamps of folds that send
nothing, each with the position in the replacement history that it comes before.
"""

from collections.abc import Iterator

from shake_core.model.errors import LogError
from shake_core.model.language import tr
from shake_core.model.records import Record

LAYOUT_KEY, LAYOUT = "shakeLayout", 2
ITEM_STAMPS = "shakeItems"
SILENT_FOLDS = "shakeSilent"

Label = Record | str | None
"""A stamp, a key alone, or nothing where Codex wrote the record."""


def labelled(compacted: Record) -> Iterator[tuple[int | None, Label]]:
    """Each item's position and label, in order. A silent fold has no position."""
    if compacted.get(LAYOUT_KEY, 1) > LAYOUT:
        raise LogError(tr("A newer shake has changed this session; upgrade shake to open it."))
    size, labels = len(compacted["replacement_history"]), compacted.get(ITEM_STAMPS)
    silent: dict[int, list[Label]] = {}
    for before, label in compacted.get(SILENT_FOLDS, ()):
        silent.setdefault(before, []).append(label)
    for index in range(size + 1):
        yield from ((None, label) for label in silent.get(index, ()))
        if index < size:
            yield index, labels[index] if labels else None


def entry_at(compacted: Record, index: int | None) -> Record:
    """An item in the shape of a `response_item` record. A silent fold has no payload."""
    if index is None:
        return {"payload": None}
    entry = {"payload": compacted["replacement_history"][index]}
    if metadata := compacted.get("replacement_history_metadata"):
        entry["metadata"] = metadata[index]
    return entry
