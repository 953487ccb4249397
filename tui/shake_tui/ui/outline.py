"""The context as rows: a call and its result share one, and rows stand under the user's turns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from shake_core import Context, Mark, Message, PartKind, Role, is_prompt

_SHAKES_OWN = (Mark.CONTROL, Mark.DIGEST)


@dataclass(slots=True)
class Row:
    index: int
    """The message that it stands for, and by which it is known. For a call, that is the result."""
    members: list[int]
    """That message, and those beside it that have no row of their own."""
    tokens: int
    turn: "Turn | None" = None


@dataclass(slots=True)
class Turn:
    rows: list[Row] = field(default_factory=list)
    """The prompt's, and then those up to the next prompt."""
    tokens: int = 0
    calls: int = 0

    @property
    def prompt(self) -> int:
        return self.rows[0].index


@dataclass(frozen=True)
class Outline:
    rows: Sequence[Row]
    row_of: Sequence[Row]
    """For each message."""
    turns: Sequence[Turn]


def make_outline(context: Context, part_tokens: Sequence[Sequence[int]]) -> Outline:
    """Every token is on exactly one row: a call's arguments count with its result."""
    messages = context.messages
    answered = {id(call): index for index, call in enumerate(context.calls) if call}
    tokens = [0] * len(messages)
    for index, message in enumerate(messages):
        for part, count in zip(message.parts, part_tokens[index], strict=True):
            tokens[answered.get(id(part), index)] += count

    rows: list[Row] = []
    row_of: list[Row] = []
    start = 0
    for index, message in enumerate(messages):
        if index + 1 == len(messages) or not _joins(message, messages[index + 1], answered):
            rows.append(Row(index, list(range(start, index + 1)), sum(tokens[start : index + 1])))
            row_of += [rows[-1]] * (index + 1 - start)
            start = index + 1
    return Outline(rows, row_of, _group(rows, messages))


def _group(rows: Sequence[Row], messages: Sequence[Message]) -> list[Turn]:
    turns: list[Turn] = []
    for row, following in zip_longest(rows, rows[1:]):
        message = messages[row.index]
        # After a compaction the work goes on from a summary, which then stands for the prompt.
        resumes = (
            not turns and message.role is Role.SYSTEM and following and _is_work(messages[following.index])
        )
        if is_prompt(message) or resumes:
            turns.append(Turn())
        if turns:
            turn = row.turn = turns[-1]
            turn.rows.append(row)
            turn.tokens += row.tokens
            turn.calls += message.role is Role.TOOL and message.mark is not Mark.DIGEST
    return turns


def _is_work(message: Message) -> bool:
    return message.role in (Role.ASSISTANT, Role.TOOL) and message.mark not in _SHAKES_OWN


def _joins(message: Message, following: Message, answered: dict[int, int]) -> bool:
    """Whether a message has nothing to say on a row of its own, and so goes on the next one's."""
    if message.mark is Mark.CONTROL:
        return following.mark in _SHAKES_OWN
    if message.mark:
        return False
    if message.role is Role.SYSTEM:
        return following.role is Role.SYSTEM and not following.mark
    if message.role is not Role.ASSISTANT or following.role not in (Role.ASSISTANT, Role.TOOL):
        return False
    return all(
        id(part) in answered
        if part.kind is PartKind.CALL
        else part.kind is not PartKind.TEXT or not part.text.strip()
        for part in message.parts
    )
