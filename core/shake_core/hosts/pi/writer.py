"""A change as pi entries: a preface, then one `context_edit` for each entry whose content changes.

Ids, `details` and all else that pi and its extensions keep stay as they are.
"""

from collections.abc import Iterator
from secrets import token_hex

from msgspec import Struct
from msgspec.structs import replace

from shake_core.hosts.pi.branch import Entry
from shake_core.hosts.pi.preface import FORMAT, Note, Preface
from shake_core.hosts.pi.transcript import DIGEST_CALL, PiTranscript, content_path
from shake_core.hosts.transcript import timestamp
from shake_core.model.change import Change, Fold, Unfold
from shake_core.model.context import Binding, Mark, PartKind, Role
from shake_core.model.errors import Refused
from shake_core.model.fragments import BLANK_STAMP, Stamp
from shake_core.model.records import Record, dig
from shake_core.rules.carriers import last_carrier


class _Rewrite(Struct, frozen=True):
    target: Entry
    content: str | list[Record] | None
    """None takes the entry out of the context."""
    note: Note | None = None


def write(transcript: PiTranscript, change: Change) -> list[Record]:
    if not change:
        return []
    revised = [
        _as_in(transcript.entry_of(key), record) for key, record in change.revised(transcript.current).items()
    ]
    folded = [rewrite for fold in change.folds for rewrite in _fold(transcript, fold)]
    unfolded = [rewrite for unfold in change.unfolds for rewrite in _unfold(transcript, unfold)]
    rewrites = {each.target.id: each for each in (*revised, *folded, *unfolded)}
    _drop_stale_thinking(transcript, rewrites)

    # A running pi appends these one by one, and every state between must be a request that a provider takes:
    # later thinking goes before an earlier edit, and a result leaves before its call and returns after it.
    returning = {each.target.id for each in unfolded}
    in_order = sorted(rewrites.values(), key=lambda each: transcript.branch.positions[each.target.id])
    batch = [each for each in reversed(in_order) if each.target.id not in returning]
    batch += [each for each in in_order if each.target.id in returning]
    batch += _last_failure(transcript)

    notes = {each.target.id: each.note for each in batch if each.note}
    preface = Preface(FORMAT, Stamp.parse(change.closing_stamp()), notes)
    return _chained(transcript, [preface.entry(), *map(_edit_entry, batch)])


def _as_in(target: Entry, record: Record) -> _Rewrite:
    """The rewrite that gives an entry the content and the stamp of this version of it."""
    stamp = Stamp.on(record)
    return _Rewrite(target, dig(record, content_path(target)), Note(stamp) if stamp else None)


def _fold(transcript: PiTranscript, fold: Fold) -> Iterator[_Rewrite]:
    """An edit cannot add an entry, so a folded one carries the digest and the others are omitted."""
    entries = {key: transcript.entry_of(key) for key in fold.records}
    edits = transcript.branch.edits
    earlier = {entry.id: edits[entry.id].id for entry in entries.values() if entry.id in edits}
    note, digest = Note(Stamp.parse(fold.stamp()), earlier), [{"type": "text", "text": fold.text}]
    if not fold.text:
        yield _Rewrite(entries.pop(fold.records[0]), None, note)
    elif step := last_carrier(fold.messages):
        reply, result = step
        call = {"type": "toolCall", "id": result.call_id, **DIGEST_CALL}
        yield _Rewrite(entries.pop(reply.key), [call], Note(replace(BLANK_STAMP, mark=Mark.CONTROL)))
        yield _Rewrite(entries.pop(result.key), digest, note)
    else:
        speaker = next(each for each in fold.messages if each.role is not Role.TOOL)
        yield _Rewrite(entries.pop(speaker.key), digest, note)
    yield from (_Rewrite(entry, None) for entry in entries.values())


def _unfold(transcript: PiTranscript, unfold: Unfold) -> Iterator[_Rewrite]:
    """Each folded entry gets back what it held just before the fold, which may be an earlier edit."""
    if obstacle := transcript.undo_obstacle(unfold.digest):
        raise Refused(f"{obstacle}.")
    digest = transcript.branch.edits[transcript.entry_of(unfold.digest.key).id].note
    assert digest
    for key in digest.stamp.folded:
        target = transcript.entry_of(key)
        if target.id in digest.earlier:
            yield _as_edited(transcript, transcript.entries[digest.earlier[target.id]])
        else:
            yield _as_in(target, target.place.fetch())


def _as_edited(transcript: PiTranscript, edit: Entry) -> _Rewrite:
    target = transcript.entries[edit.target or ""]
    content = None if edit.omits else dig(transcript.record_of(edit), content_path(target))
    return _Rewrite(target, content, edit.note)


def _drop_stale_thinking(transcript: PiTranscript, rewrites: dict[str, _Rewrite]) -> None:
    """From the first rewrite on, take the thinking out of each reply whose model would now reject it.

    That includes a model that is not the current one, since the user may switch back to it.
    """
    branch = transcript.branch
    first = min(branch.positions[target] for target in rewrites)
    thinkers = {
        message.key
        for message in transcript.context().messages
        if any(part.kind is PartKind.THINKING or part.dormant for part in message.parts)
    }
    for entry in branch.path[first:]:
        if entry.binding is not Binding.REJECTED:
            continue
        rewrite = rewrites.get(entry.id)
        if not rewrite and entry.key in thinkers:
            rewrite = _as_in(entry, transcript.current(entry.key))
        if rewrite:
            rewrites[entry.id] = _without_thinking(rewrite)


def _without_thinking(rewrite: _Rewrite) -> _Rewrite:
    if not isinstance(rewrite.content, list):
        return rewrite
    content = [block for block in rewrite.content if block["type"] != "thinking"]
    if len(content) == len(rewrite.content):
        return rewrite
    stamp = rewrite.note.stamp if rewrite.note else BLANK_STAMP
    return _Rewrite(rewrite.target, content, Note(replace(stamp, withheld=True)))


def _last_failure(transcript: PiTranscript) -> list[_Rewrite]:
    """pi would compact the shaken session for an overflow error at its end. No error is ever sent, so this
    omits it, as pi does when it retries.
    """
    branch = transcript.branch
    failures = []
    for entry in reversed(branch.sent):
        if entry.role is Role.ASSISTANT:
            break
        if entry.failed and entry.id not in branch.edits:
            failures.append(_Rewrite(entry, None))
    return failures


def _edit_entry(rewrite: _Rewrite) -> Record:
    replacement = None if rewrite.content is None else {"content": rewrite.content}
    return {"type": "context_edit", "targetId": rewrite.target.id, "replacement": replacement}


def _chained(transcript: PiTranscript, entries: list[Record]) -> list[Record]:
    """The entries with ids of their own, each the child of the one before, from the leaf on."""
    parent, now = transcript.branch.path[-1].id, timestamp()
    chain: dict[str, Record] = {}
    for entry in entries:
        while (identity := token_hex(4)) in transcript.entries or identity in chain:
            pass
        chain[identity] = {
            "type": entry["type"],
            "id": identity,
            "parentId": parent,
            "timestamp": now,
        } | entry
        parent = identity
    return list(chain.values())
