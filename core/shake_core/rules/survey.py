"""The measurements that both kinds of shake start from."""

from collections.abc import Sequence

from shake_core.model.callbacks import Count
from shake_core.model.context import Context, Mark, Message, Part, PartKind, Role
from shake_core.model.settings import Settings
from shake_core.rules.blocks import Block, find_blocks
from shake_core.rules.candidates import part_tokens
from shake_core.rules.reasons import Reason
from shake_core.rules.tools import reads_back


class Survey:
    def __init__(self, context: Context, settings: Settings, count: Count) -> None:
        self.context = context
        self.settings = settings
        self._count = count
        counted = iter(count([part.text for message in context.messages for part in message.parts]))
        self.part_tokens = [
            [part_tokens(part, next(counted)) for part in message.parts] for message in context.messages
        ]
        self.tokens = list(map(sum, self.part_tokens))
        self.window = _window_start(self.tokens, settings.protected_tokens)
        """The index of the first protected message."""

    def protection(self, index: int) -> Reason | None:
        """What keeps any shake, with any settings but the window, away from this message."""
        message = self.context.messages[index]
        if message.mark in (Mark.DIGEST, Mark.CONTROL):
            return Reason.OWN
        if message.role is Role.SYSTEM:
            return Reason.SYSTEM
        if message.role is Role.USER and not message.excerpt:
            return Reason.USER
        if message.error:
            return Reason.ERROR
        if reads_back(self.context.calls[index]):
            return Reason.READ_BACK
        return Reason.WINDOW if index >= self.window else None

    def large_blocks(self, indexes: Sequence[int]) -> dict[Part, list[tuple[Block, int]]]:
        """The blocks that reach the threshold in these replies, with their tokens."""
        minimum = self.settings.assistant_block_min_tokens
        found = [
            (part, block)
            for index in indexes
            for part in self.context.messages[index].parts
            # A token is at least one byte, and a character at most four.
            if part.kind is PartKind.TEXT and 4 * len(part.text) >= minimum
            for block in find_blocks(part.text)
        ]
        large: dict[Part, list[tuple[Block, int]]] = {}
        counts = self._count([part.text[block.start : block.end] for part, block in found])
        for (part, block), tokens in zip(found, counts, strict=True):
            if tokens >= minimum:
                large.setdefault(part, []).append((block, tokens))
        return large

    def parts(self, index: int) -> "zip[tuple[Part, int]]":
        return zip(self.context.messages[index].parts, self.part_tokens[index], strict=True)


def is_reply(message: Message) -> bool:
    return message.role is Role.ASSISTANT or message.excerpt


def _window_start(tokens: Sequence[int], protected: int) -> int:
    start, total = len(tokens), 0
    while start and total < protected:
        start -= 1
        total += tokens[start]
    return start
