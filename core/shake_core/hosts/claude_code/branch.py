"""From a chain of rows to the messages that Claude Code sends for it."""

from collections.abc import Callable, Container

from msgspec.structs import replace

from shake_core.hosts.claude_code.replies import Replies
from shake_core.hosts.claude_code.tree import Row, Tree
from shake_core.hosts.transcript import joined
from shake_core.model.context import Flight, Mark, Message, Part, PartKind, Role

STAND_IN_REPLY = "No response requested."

THINKING_STRIPPED = "thinking_stripped"
"""The attachment that Claude Code writes when a provider rejects thinking. All before it stays out."""


class Branch:
    def __init__(
        self,
        chain: list[Row],
        tree: Tree,
        replies: Replies,
        messages_of: Callable[[Row], tuple[Message, ...]],
    ) -> None:
        self.chain = chain
        self.messages: list[Message] = []
        """With the thinking of every model, though a request has only that of the model which it goes to."""
        self._tree, self._replies, self._messages_of = tree, replies, messages_of
        self._chained = {row.uuid for row in chain}
        self._reply_of: dict[str, str] = {}
        """For each row that has been sent with a reply, that reply's key."""
        self._open_reply = ""
        """The reply whose rows the chain is in, with nothing else since it began."""
        self._pinned = set(tree.preserved)  # Claude Code would bring these back from its own list.
        self._after_barrier = False
        self._stripped = 0
        for row in chain:
            self._follow(row)
        self.messages[: self._stripped] = map(without_thinking, self.messages[: self._stripped])

    def sent(self, dormant: Container[str], job_holders: Container[str]) -> list[Message]:
        """`dormant` has the replies of other models than the present one."""
        messages = []
        for message in self.messages:
            if message.key in dormant:
                message = message.for_another_model()
            if message.key in self._pinned:
                message = replace(message, foldable=False)
            if message.call_id and message.key.partition("#")[0] in job_holders:
                message = replace(message, flight=Flight.JOB)
            messages.append(message)
        if messages and _lacks_a_reply(messages[-1]):
            messages.append(_stand_in_reply(messages[-1]))
        return messages

    def _follow(self, row: Row) -> None:
        if row.uuid in self._reply_of:
            if self._reply_of[row.uuid] != self._open_reply:  # A fold would take out what lies between.
                self._pinned.add(self._reply_of[row.uuid])
        elif row.kind == "assistant":
            self._add_step(row)
        elif row.kind == "reminder" and self._open_reply and self._ends_in_a_result():
            self._add_to_result(row)
        elif self._add(row):
            self._open_reply = ""
        elif row.kind != "system":
            self._open_reply, self._after_barrier = "", True

    def _add_step(self, reached: Row) -> None:
        """A whole reply with its results, and the attachments that Claude Code sends with them.

        Parallel results hang off their own calls, away from the chain, and so does what hooks add to a call.
        """
        members = self._replies.members(reached)
        results = [row for row in self._replies.results(members) if row.uuid not in self._reply_of]
        blocks = [message for member in members for message in self._messages_of(member)]
        self._open_reply = blocks[0].key if blocks else ""
        if blocks:
            self._append(_as_sent(joined(blocks)))
        for row in results:
            self._add(row)
        for row in members + results:
            self._reply_of[row.uuid] = self._open_reply
            for note in self._tree.trailing(row, self._chained) if results else ():
                if self._add(note) or note.kind == THINKING_STRIPPED:
                    self._pinned.add(self._open_reply)  # It would leave with the step that it hangs off.

    def _ends_in_a_result(self) -> bool:
        return self.messages[-1].role is Role.TOOL and self.messages[-1].mark is not Mark.DIGEST

    def _add_to_result(self, reminder: Row) -> None:
        """It is no text of the tool's, so a standard shake leaves it."""
        said = (part for message in self._messages_of(reminder) for part in message.parts)
        parts = tuple(replace(part, kind=PartKind.OTHER, name=reminder.kind) for part in said)
        self.messages[-1] = replace(self.messages[-1], parts=self.messages[-1].parts + parts)

    def _add(self, row: Row) -> bool:
        """Whether the row had a message."""
        if row.kind == THINKING_STRIPPED:
            self._stripped = len(self.messages)
        messages = self._messages_of(row)
        for message in messages:
            self._append(message)
        return bool(messages)

    def _append(self, message: Message) -> None:
        self.messages.append(replace(message, barrier=True) if self._after_barrier else message)
        self._after_barrier = False


def without_thinking(message: Message) -> Message:
    if PartKind.THINKING not in [part.kind for part in message.parts]:
        return message
    parts = (
        replace(part, kind=PartKind.WITHHELD, text="", sealed=0) if part.kind is PartKind.THINKING else part
        for part in message.parts
    )
    return replace(message, parts=tuple(parts))


def _lacks_a_reply(last: Message) -> bool:
    """Whether the turn is over, with its last reply folded or never made."""
    interrupted = last.role is Role.USER and last.text.startswith("[Request interrupted by user")
    return interrupted or last.mark is Mark.DIGEST


def _stand_in_reply(last: Message) -> Message:
    """Claude Code adds it when it reads such a log."""
    said = Part(PartKind.TEXT, STAND_IN_REPLY, last.records[0], ())
    key = f"{last.records[0]}#reply"
    return Message(
        key, Role.ASSISTANT, (said,), error=True, mark=Mark.CONTROL, editable=False, foldable=False
    )


def _as_sent(reply: Message) -> Message:
    """Claude Code leaves out a reply that was interrupted while it was still thinking."""
    if reply.parts[-1].kind is PartKind.THINKING and not any(
        part.call_id or part.kind is PartKind.TEXT for part in reply.parts
    ):
        return without_thinking(reply)
    return reply
