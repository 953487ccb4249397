"""What an edit does to the thinking of the replies after it. Each reply goes by the model that wrote it."""

from bisect import bisect_left
from collections.abc import Container, Sequence
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from shake_core.model.callbacks import Count
from shake_core.model.context import Binding, Context, PartKind, Thinking
from shake_core.model.language import tr
from shake_core.tokens.providers import provider_of
from shake_core.tokens.weights import weigh_as_sent


class Thought(Struct, frozen=True, gc=False):
    """The thinking of one reply."""

    index: int
    binding: Binding
    tokens: int
    sealed: int
    """The part of `tokens` that the log holds only in a form that we cannot read."""
    dormant: bool = False
    """It is not sent while another model is in use, so it weighs nothing now and frees nothing."""


class ThinkingLoss(Struct, frozen=True):
    """What one change costs in thinking, in tokens."""

    lost: int = 0
    """All that goes for good, that of folded steps included. An undo does not bring it back."""
    dropped: int = 0
    """The part of `lost` that stays in the request, and that the provider leaves out without a word."""
    unreadable: int = 0
    """All that leaves and cannot be read back, because the provider seals it."""
    freed: int = 0
    """What the context shrinks by, besides what the candidates free."""
    removed: Sequence[int] = ()
    """The indexes of the replies that stay, and whose thinking the host has to take out."""
    affected: frozenset[int] = frozenset()
    """Those, and the ones whose thinking the provider will drop."""
    dormant: Sequence[int] = ()
    """The indexes of the replies, folded or not, whose thinking leaves although it is not being sent now."""
    blocked: bool = False
    """Whether thinking would have to leave that the host cannot take out."""

    def sentences(self) -> list[str]:
        """What the user should know first."""
        said = []
        if taken_out := self.lost - self.dropped:
            said.append(
                tr(
                    "~{tokens} tokens of thinking go for good, since the model would not accept them after "
                    "an edit; an undo does not bring them back.",
                    tokens=f"{taken_out:,}",
                )
            )
        if self.dropped:
            said.append(
                tr(
                    "The provider will silently drop ~{tokens} tokens of the model's reasoning after this "
                    "edit, for good.",
                    tokens=f"{self.dropped:,}",
                )
            )
        if self.unreadable:
            said.append(
                tr(
                    "~{tokens} tokens of the thinking that leaves are sealed by the provider, and cannot be "
                    "read back.",
                    tokens=f"{self.unreadable:,}",
                )
            )
        elif taken_out:
            said.append(tr("The text of that thinking can still be read back."))
        return said


def blocked_sentence() -> str:
    return tr(
        "This session's model rejects its earlier thinking once the history before it is edited, and this "
        "agent cannot take that thinking out, so it cannot be shaken; use the agent's own compaction."
    )


def find_thoughts(context: Context, part_tokens: Sequence[Sequence[int]], count: Count) -> list[Thought]:
    """Dormant thinking is among them if an edit would void it, at the weight that its own model gives it."""
    found = []
    for index, message in enumerate(context.messages):
        parts, weights, dormant = message.parts, part_tokens[index], False
        if message.binding is not Binding.FREE and any(part.dormant for part in parts):
            parts, dormant = tuple(part.dormant or part for part in parts), True
            provider = provider_of(message.usage.model if message.usage else context.model)
            (weights,) = weigh_as_sent([replace(message, parts=parts)], provider, count)
        for position, part in enumerate(parts):
            if part.kind is PartKind.THINKING:
                found.append((index, part.text, weights[position], dormant))
    thoughts: list[Thought] = []
    counts = count([text for _, text, _, _ in found])
    for (index, _, tokens, dormant), readable in zip(found, counts, strict=True):
        sealed = max(0, tokens - readable)
        if thoughts and thoughts[-1].index == index:
            earlier = thoughts.pop()
            tokens, sealed = tokens + earlier.tokens, sealed + earlier.sealed
        thoughts.append(Thought(index, context.messages[index].binding, tokens, sealed, dormant))
    return thoughts


def thinking_loss(
    thoughts: Sequence[Thought],
    rule: Thinking,
    first_change: int,
    folded: Container[int] = (),
    *,
    unfolds: bool = False,
) -> ThinkingLoss:
    """For a change from that index on, which folds these messages, or `unfolds` steps whose thinking the
    host may have to take out again.
    """
    later = thoughts[bisect_left(thoughts, first_change, key=attrgetter("index")) :]
    dormant = [each for each in later if each.dormant]
    later = [each for each in later if not each.dormant]
    rejected = [each for each in later if each.binding is Binding.REJECTED]
    if rule is Thinking.DROP_ALL and (rejected or unfolds):
        rejected = [each for each in thoughts if not each.dormant]
        dropped = []
    else:
        dropped = [each for each in later if each.binding is Binding.DROPPED]
    removed = [each for each in rejected if each.index not in folded]
    if removed and rule in (Thinking.BLOCKS, Thinking.KEEP):
        return ThinkingLoss(blocked=True)
    silently = [each for each in dropped if each.index not in folded]
    voided = [each for each in dormant if each.binding is Binding.DROPPED and each.index not in folded]
    leaving = {*rejected, *dropped, *dormant, *[each for each in later if each.index in folded]}
    return ThinkingLoss(
        lost=sum([each.tokens for each in rejected + dropped + dormant]),
        dropped=sum([each.tokens for each in silently + voided]),
        unreadable=sum([each.sealed for each in leaving]),
        freed=sum([each.tokens for each in removed]) + sum([each.sealed for each in silently]),
        removed=[each.index for each in removed],
        affected=frozenset(each.index for each in removed + silently),
        dormant=[each.index for each in dormant if each.binding is Binding.REJECTED or each.index in folded],
    )


def first_editable(thoughts: Sequence[Thought]) -> int:
    """The index from which on an edit invalidates no thinking that the provider would reject."""
    return max((each.index + 1 for each in thoughts if each.binding is Binding.REJECTED), default=0)
