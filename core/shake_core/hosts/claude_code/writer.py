"""A change as Claude Code rows. A row is changed by appending it again under the same uuid."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from shake_core.hosts.claude_code.branch import Branch
from shake_core.hosts.claude_code.digests import FOLD_KEY, SHOWN_KEY, digest_rows, takes_calls
from shake_core.hosts.claude_code.transcript import ClaudeTranscript
from shake_core.hosts.claude_code.tree import Row
from shake_core.hosts.claude_code.usage import set_meter
from shake_core.model.change import Change, Fold, Unfold
from shake_core.model.context import Binding, PartKind, Role
from shake_core.model.families import binding_of
from shake_core.model.fragments import BLANK_STAMP, STAMP_KEY, Stamp
from shake_core.model.records import Record
from shake_core.rules.carriers import is_inside

_THINKING = ("thinking", "redacted_thinking")


def write(transcript: ClaudeTranscript, change: Change) -> list[Record]:
    """The batch adds no row at the end of the chain. So a Claude Code that carries on without having read it
    continues the same branch, and nothing is lost. See `tree` for how Claude Code finds the leaf.
    """
    if not change:
        return []
    branch = transcript.branch()
    chain = branch.chain
    changed = change.revised(transcript.current)
    positions = {row.uuid: index for index, row in enumerate(chain)}
    for fold in change.folds:
        changed |= {row["uuid"]: row for row in _folded(transcript, fold, chain, positions)}
    for unfold in change.unfolds:
        changed |= {row["uuid"]: row for row in _unfolded(transcript, unfold)}
    folded = {key for fold in change.folds for key in fold.records}

    # Thinking comes first, so that no part of the batch is a history that the provider would reject.
    rows = {
        key: changed.get(key) or transcript.current(key)
        for key in _stale(branch, change)
        if key not in folded
    }
    for unfold in change.unfolds:
        returning = (key for key, row in unfold.records.items() if _has_bound_thinking(row))
        rows |= {key: changed.get(key) or transcript.current(key) for key in returning}
    _take_thinking_out(list(rows.values()), change)
    rows |= changed

    for row in transcript.metered_reply([row for row in chain if row.uuid not in folded]):
        set_meter(rows.setdefault(row["uuid"], row), change.usage)
    leaf = rows.pop(chain[-1].uuid, None) or transcript.current(chain[-1].uuid)
    pointer = _pointer(transcript, next((row for row in chain[::-1] if row.is_message), chain[-1]))
    return [pointer, *rows.values(), leaf, pointer | {STAMP_KEY: change.closing_stamp()}]


def _pointer(transcript: ClaudeTranscript, leaf: Row) -> Record:
    """It stays explicit after a rewind."""
    kept = transcript.last_prompt.keys() - {STAMP_KEY} if transcript.tree.explicit else {"lastPrompt"}
    pointer = {key: value for key, value in transcript.last_prompt.items() if key in kept}
    return {"type": "last-prompt"} | pointer | {"leafUuid": leaf.uuid, "sessionId": transcript.session_id}


def _stale(branch: Branch, change: Change) -> Iterator[str]:
    """The rows whose thinking has to leave. Besides what the change lists, that is bound thinking which is
    not being sent now, but would be if the user switched back to its model.
    """
    yield from (part.record for part in change.thinking)
    touched = {edit.message.key for edit in change.edits}
    touched |= {fold.messages[0].key for fold in change.folds} | {each.digest.key for each in change.unfolds}
    after_a_change = False
    for message in branch.messages:
        if after_a_change and message.binding is Binding.REJECTED:
            yield from (part.record for part in message.parts if part.kind is PartKind.THINKING)
        after_a_change = after_a_change or message.key in touched


def _has_bound_thinking(row: Record) -> bool:
    return (
        row["type"] == "assistant"
        and binding_of(row["message"].get("model", ""), anthropic_api=True) is Binding.REJECTED
        and any(block["type"] in _THINKING for block in row["message"]["content"])
    )


def _take_thinking_out(rows: Sequence[Record], change: Change) -> None:
    """The first row also gets the fragment, since a fork keeps no pointer and so no closing stamp."""
    fragments = change.thinking_fragments
    for row in rows:
        blocks = [block for block in row["message"]["content"] if block["type"] not in _THINKING]
        row["message"] = row["message"] | {"content": blocks}
        stamp = Stamp.on(row) or BLANK_STAMP
        row[STAMP_KEY] = replace(stamp, withheld=True, fragments=stamp.fragments + fragments).dump()
        fragments = ()


def _folded(
    transcript: ClaudeTranscript, fold: Fold, chain: list[Row], positions: dict[str, int]
) -> list[Record]:
    chained = [positions[key] for key in fold.records if key in positions]
    first, last = min(chained), max(chained)
    parent = chain[first].parent
    if first and parent not in transcript.rows:  # Claude Code has bridged a missing row.
        parent = chain[first - 1].uuid
    said = {each.key: each.text for each in fold.messages if each.role is Role.ASSISTANT and each.text}
    words = []
    for row in chain[first : last + 1]:
        if row.uuid in said:
            words.append(said[row.uuid])
        elif row.kind == "system" and SHOWN_KEY in (notice := row.place.fetch()):
            words.append(notice["content"])
    reply_follows = any(row.kind == "assistant" for row in chain[last + 1 :])
    as_result = is_inside(fold.messages[0], reply_follows=reply_follows) and takes_calls(transcript.model)
    return digest_rows(fold, parent, chain[last].place.fetch(), words, as_result=as_result)


def _unfolded(transcript: ClaudeTranscript, unfold: Unfold) -> list[Record]:
    """The row that the digest displaced, after any that a fork has left out."""
    carrier = unfold.digest.key
    previous = _parent_of_fold(transcript, transcript.rows[carrier])
    rows = []
    for position, (key, row) in enumerate(unfold.records.items()):
        if key == carrier or key not in transcript.rows:
            parent = row["parentUuid"]
            if not position or (parent not in unfold.records and parent not in transcript.rows):
                parent = previous
            rows.append(row | {"parentUuid": parent, "sessionId": transcript.session_id})
        previous = key
    return sorted(rows, key=lambda row: row["uuid"] == carrier)


def _parent_of_fold(transcript: ClaudeTranscript, carrier: Row) -> str | None:
    fold, parent = carrier.place.fetch().get(FOLD_KEY), carrier.parent
    while fold and (row := transcript.rows.get(parent or "")) and row.place.fetch().get(FOLD_KEY) == fold:
        parent = row.parent
    return parent
