"""A change as Claude Code rows. A row is changed by appending it again under the same uuid."""

from collections.abc import Iterator
from uuid import uuid4

from msgspec.structs import replace

from shake_core.hosts.claude_code.transcript import THINKING_STRIPPED, ClaudeTranscript
from shake_core.hosts.claude_code.usage import set_meter
from shake_core.hosts.transcript import timestamp
from shake_core.model.change import Change, Fold, Unfold
from shake_core.model.context import Thinking
from shake_core.model.fragments import STAMP_KEY
from shake_core.model.records import Record

_ENVELOPE = ("isSidechain", "userType", "entrypoint", "cwd", "sessionId", "version", "gitBranch")


def write(transcript: ClaudeTranscript, change: Change) -> list[Record]:
    """The order lets a batch that was cut off after any row resume: first the leaf is fixed, and thinking
    leaves before any text changes. See `tree` for how Claude Code finds the leaf.
    """
    if not change:
        return []
    strips = transcript.context().traits.thinking is Thinking.DROP_ALL
    path = transcript.tree.chain()
    leaf = transcript.current(path[-1].uuid)
    opening = [_pointer(transcript, next((row for row in path[::-1] if row.is_message), path[-1]).uuid)]
    if strips:
        leaf = _row(leaf, leaf["uuid"], str(uuid4()), "attachment", timestamp())
        leaf["attachment"] = {"type": THINKING_STRIPPED, "scope": "all"}
        opening.append(leaf | {STAMP_KEY: replace(change, unfolds=()).closing_stamp()})

    rows = change.revised(transcript.current)
    positions = {row.uuid: index for index, row in enumerate(transcript.chain)}
    for fold in change.folds:
        digest = _digest(transcript, fold, positions)
        rows[digest["uuid"]] = digest
    for unfold in change.unfolds:
        rows |= {row["uuid"]: row for row in _unfolded(transcript, unfold)}
    folded = {key for fold in change.folds for key in fold.records}
    for row in transcript.newest_reply([row for row in transcript.chain if row.uuid not in folded]):
        set_meter(rows.setdefault(row["uuid"], row), change.usage)
    leaf, closing = rows.pop(leaf["uuid"], leaf), _pointer(transcript, leaf["uuid"])
    (leaf if strips else closing)[STAMP_KEY] = change.closing_stamp()
    return [*opening, *rows.values(), leaf, closing]


def _pointer(transcript: ClaudeTranscript, leaf: str) -> Record:
    kept = transcript.last_prompt.keys() - {STAMP_KEY} if transcript.tree.explicit else {"lastPrompt"}
    pointer = {key: value for key, value in transcript.last_prompt.items() if key in kept}
    return {"type": "last-prompt"} | pointer | {"leafUuid": leaf, "sessionId": transcript.session_id}


def _digest(transcript: ClaudeTranscript, fold: Fold, positions: dict[str, int]) -> Record:
    """It takes the uuid of the run's last row and the parent of its first, so one row folds the run."""
    chained = sorted((key for key in fold.records if key in positions), key=positions.__getitem__)
    last = transcript.current(chained[-1])
    digest = _row(
        last, transcript.rows[chained[0]].parent, last["uuid"], "user", last.get("timestamp", timestamp())
    )
    message = {"role": "user", "content": [{"type": "text", "text": fold.text}]}
    return digest | {"message": message, "isMeta": True, STAMP_KEY: fold.stamp()}


def _unfolded(transcript: ClaudeTranscript, unfold: Unfold) -> Iterator[Record]:
    """The row that the digest displaced, after any that a fork has left out."""
    carrier = unfold.digest.key
    previous = transcript.rows[carrier].parent
    rows = []
    for position, (key, row) in enumerate(unfold.records.items()):
        if key == carrier or key not in transcript.rows:
            parent = row["parentUuid"]
            if not position or (parent not in unfold.records and parent not in transcript.rows):
                parent = previous
            rows.append(row | {"parentUuid": parent, "sessionId": transcript.session_id})
        previous = key
    yield from sorted(rows, key=lambda row: row["uuid"] == carrier)


def _row(like: Record, parent: str | None, uuid: str, kind: str, time: str) -> Record:
    envelope = {key: like[key] for key in _ENVELOPE if key in like}
    return {"parentUuid": parent, **envelope, "type": kind, "uuid": uuid, "timestamp": time}
