"""The measurements that every kind of shake starts from, and what none of them may touch."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate

from msgspec.structs import replace

from shake_core.model.callbacks import Count
from shake_core.model.context import Context, Flight, Mark, Message, Part, PartKind, Role
from shake_core.model.fragments import Kind
from shake_core.model.settings import Settings
from shake_core.rules.blocks import Block, find_blocks
from shake_core.rules.candidates import Candidate
from shake_core.rules.carriers import is_inside, last_carrier
from shake_core.rules.holds import find_holds
from shake_core.rules.reasons import Reason
from shake_core.rules.tasks import open_task_results

Blocks = dict[Part, list[tuple[Block, int]]]
"""The large blocks of each part that has any, with their tokens."""

_END_LENGTH = 200
_FLIGHT = {Flight.JOB: Reason.JOB, Flight.TOOLS: Reason.TOOLS, Flight.STATE: Reason.STATE}


class Survey:
    def __init__(
        self,
        context: Context,
        settings: Settings,
        count: Count,
        part_tokens: Sequence[Sequence[int]],
        seq: int,
    ) -> None:
        self.context = context
        self.messages = context.messages
        self.settings = settings
        self.count = count
        self.part_tokens = part_tokens
        self.tokens = list(map(sum, part_tokens))
        self.offsets = [0, *accumulate(self.tokens)]
        self.unread = _after_last_reply(self.messages)
        """The index of the first message that no reply has followed."""
        # `dsh-shake` cannot see sealed thinking, and a standard shake never keeps less than it does.
        self.window = self._window_start(self._visible_tokens)
        self.deep_window = self._window_start(self.tokens.__getitem__)
        """The index of the first protected message, in each kind of shake."""
        self.holds = find_holds(context)
        self.digests: dict[range, Candidate] = {}
        """Those drafted so far, by the messages that they cover."""
        self.note_tokens = sum(count(context.traits.notes))
        """What the host adds to a shake that leaves any placeholder."""
        self._digest_note_tokens = sum(count(context.traits.digest_notes))
        self._open_tasks = open_task_results(context)
        self._seq = seq

    @cached_property
    def answered_twice(self) -> set[Part]:
        """The calls that have more than one result, wherever those lie."""
        answers = Counter(call for call in self.context.calls if call)
        return {call for call, results in answers.items() if results > 1}

    @cached_property
    def _last_reply(self) -> int:
        """A reply that the host makes up at the end of a log is in no record, and does not count."""
        replies = [index for index, each in enumerate(self.messages) if each.role is Role.ASSISTANT]
        return next((index for index in reversed(replies) if not _is_stand_in(self.messages[index])), -1)

    def untouchable(self, index: int) -> Reason | None:
        """What keeps this message whatever the user chooses."""
        message = self.messages[index]
        if message.role is Role.SYSTEM and message.mark not in (Mark.DIGEST, Mark.CONTROL):
            return Reason.SYSTEM
        if message.flight:
            return _FLIGHT[message.flight]
        if index in self._open_tasks:
            return Reason.TASKS
        return Reason.UNREAD if index >= self.unread else None

    def protection(self, index: int, window: int) -> Reason | None:
        """What keeps the standard and the deep rules away from this message."""
        message = self.messages[index]
        if is_own(message):
            return Reason.OWN
        if is_prompt(message):
            return Reason.USER
        return self.untouchable(index) or (Reason.WINDOW if index >= window else None)

    def parts(self, index: int) -> Iterator[tuple[Part, int]]:
        """Each part of a message, with its tokens."""
        return zip(self.messages[index].parts, self.part_tokens[index], strict=True)

    def large_blocks(self, indexes: Sequence[int]) -> Blocks:
        """The blocks that reach the threshold in these messages."""
        minimum = self.settings.assistant_block_min_tokens
        found = [
            (part, block)
            for index in indexes
            for part, tokens in self.parts(index)
            # A block can count a little more by itself than within its text, but never twice as much.
            if part.kind is PartKind.TEXT and 2 * tokens >= minimum
            for block in find_blocks(part.text)
        ]
        large: Blocks = {}
        counts = self.count([part.text[block.start : block.end] for part, block in found])
        for (part, block), tokens in zip(found, counts, strict=True):
            if tokens >= minimum:
                large.setdefault(part, []).append((block, tokens))
        return large

    def middle(self, part: Part, kind: Kind) -> tuple[Block, int]:
        """The part's text but for a few lines at either end, with its tokens. It is empty in a short text."""
        text, last = part.text, len(part.text) - _END_LENGTH
        start = text.rfind("\n", 0, _END_LENGTH) + 1 or _END_LENGTH
        end = max(start, line_end if (line_end := text.find("\n", max(0, last))) >= 0 else last)
        return Block(kind, "", start, end), self.count([text[start:end]])[0] if last > _END_LENGTH else 0

    def priced(self, drafts: Sequence[Candidate]) -> list[Candidate]:
        """The candidates with what each would save, all that stands in its place paid for."""
        firsts = accumulate((len(draft.cuts) for draft in drafts), initial=0)
        previews = [draft.preview(self._seq, first) for draft, first in zip(drafts, firsts, strict=False)]
        counts = iter(self.count([text for texts in previews for text in texts]))
        priced = []
        for draft, texts in zip(drafts, previews, strict=True):
            cost = sum([next(counts) for _ in texts])
            if draft.folds and texts[0] and self.gets_notes(draft):
                cost += self._digest_note_tokens
            if draft.folds and draft.stop == len(self.messages) and self.context.traits.stand_in_reply:
                cost += self.count([self.context.traits.stand_in_reply])[0]
            priced.append(replace(draft, saved=draft.tokens - draft.kept - cost))
        return priced

    def gets_notes(self, fold: Candidate) -> bool:
        """Whether the host adds its `digest_notes` to this fold's text."""
        traits, folded = self.context.traits, self.messages[fold.start : fold.stop]
        if traits.digest_needs_result and not last_carrier(folded):
            return False
        if traits.digest_needs_reply and not is_inside(
            folded[0], reply_follows=fold.stop <= self._last_reply
        ):
            return False
        return bool(traits.digest_notes)

    def _window_start(self, tokens_of: Callable[[int], int]) -> int:
        start, total = len(self.messages), 0
        while start and total < self.settings.protected_tokens:
            start -= 1
            total += tokens_of(start)
        return min(start, self.unread)

    def _visible_tokens(self, index: int) -> int:
        thinking = [
            (part.text, tokens) for part, tokens in self.parts(index) if part.kind is PartKind.THINKING
        ]
        readable = self.count([text for text, _ in thinking])
        sealed = [max(0, tokens - shown) for (_, tokens), shown in zip(thinking, readable, strict=True)]
        return self.tokens[index] - sum(sealed)


def is_own(message: Message) -> bool:
    return message.mark is Mark.DIGEST or message.mark is Mark.CONTROL


def is_reply(message: Message) -> bool:
    """Whether the model wrote it."""
    return (message.role is Role.ASSISTANT or message.excerpt) and not is_own(message)


def is_prompt(message: Message) -> bool:
    """Whether the user wrote it."""
    return message.role is Role.USER and not message.excerpt and not is_own(message)


def _is_stand_in(reply: Message) -> bool:
    return reply.mark is Mark.CONTROL and reply.error


def _after_last_reply(messages: Sequence[Message]) -> int:
    """A digest stands for replies, and a reply that is an error is the host's and not the model's."""
    for index in reversed(range(len(messages))):
        message = messages[index]
        if message.mark is Mark.DIGEST or (is_reply(message) and not message.error):
            return index + 1
    return 0
