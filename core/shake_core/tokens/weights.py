"""What each part of a context adds to a request, in our tokens.

Text weighs its `o200k_base` count. What a provider bills without showing it as text is estimated in the
provider's tokens and divided by its ratio, so that one slope turns any weight into meter tokens.
"""

from collections.abc import Sequence

from shake_core.model.callbacks import Count
from shake_core.model.context import Context, Mark, Media, Message, Part, PartKind, Role
from shake_core.tokens.media import PDF
from shake_core.tokens.providers import Provider, provider_of

UNMEASURED_IMAGE = 1200
"""About one screenshot."""

_PAGE = Media(width=850, height=1100)
_PAGE_TEXT = 600
"""A provider reads each page of a PDF twice, as an image and as text."""

_SEAL_CHARACTERS = 6.2
"""How much a seal grows with each token of thinking, measured on real logs."""

_SUMMARY = 1.5
"""Visible thinking is taken for a summary once the billed thinking seems this much longer."""


def weigh(context: Context, count: Count) -> list[list[int]]:
    """For each message, the weight of each of its parts in the next request."""
    messages, provider = context.messages, provider_of(context.model)
    weights = weigh_as_sent(messages, provider, count)
    if not provider.keeps_thinking:
        for index in range(open_turn_start(messages)):
            for position, part in enumerate(messages[index].parts):
                if part.kind is PartKind.THINKING:
                    weights[index][position] = 0
    return weights


def weigh_as_sent(messages: Sequence[Message], provider: Provider, count: Count) -> list[list[int]]:
    """The weights during each message's own turn, when no thinking is left out yet."""
    counts = iter(count([part.text for message in messages for part in message.parts]))
    weights = []
    for message in messages:
        row = [next(counts) for _ in message.parts]
        sealed = False
        for position, part in enumerate(message.parts):
            if part.kind is PartKind.IMAGE:
                row[position] = _media(part, provider)
            elif part.sealed and part.kind is PartKind.THINKING:
                sealed = True
            elif part.sealed:  # Such as the encrypted summary of a compaction.
                row[position] = max(row[position], round(_by_seal(part.sealed, provider)))
        if sealed:
            _unseal(message, row, provider)
        weights.append(row)
    return weights


def starts_turn(message: Message) -> bool:
    return (
        message.role is Role.USER and not message.excerpt and message.mark not in (Mark.DIGEST, Mark.CONTROL)
    )


def open_turn_start(messages: Sequence[Message]) -> int:
    """Where the turn starts that the next request belongs to. After a final answer, that is the end."""
    start = next((index for index in reversed(range(len(messages))) if starts_turn(messages[index])), 0)
    # A digest stands for replies. In an open turn a real one follows it, whose results are still unread.
    replies = (
        each for each in reversed(messages[start:]) if each.role is Role.ASSISTANT or each.mark is Mark.DIGEST
    )
    reply = next(replies, None)
    answered = reply and not any(part.kind is PartKind.CALL for part in reply.parts)
    return len(messages) if answered else start


def _media(part: Part, provider: Provider) -> int:
    media = part.media or Media()
    if part.name == PDF or media.pages:
        page = provider.image_tokens(_PAGE.width, _PAGE.height) / provider.ratio + _PAGE_TEXT
        return round(max(1, media.pages) * page)
    if not media.width:
        return UNMEASURED_IMAGE
    return max(1, round(provider.image_tokens(media.width, media.height) / provider.ratio))


def _unseal(reply: Message, row: list[int], provider: Provider) -> None:
    """Raise the counts of the reply's sealed thinking to what is billed for it."""
    if reply.usage and provider_of(reply.usage.model).family is not provider.family:
        return  # Another vendor cannot open the seal, so at most the text is sent.
    seals = {
        position: part.sealed
        for position, part in enumerate(reply.parts)
        if part.sealed and part.kind is PartKind.THINKING
    }
    visible = sum(row[position] for position in seals)
    billed = _billed_thinking(reply, list(seals.values()), sum(row) - visible, provider)
    if billed > _SUMMARY * visible:
        for position, sealed in seals.items():
            row[position] = round(billed * sealed / sum(seals.values()))


def _billed_thinking(reply: Message, seals: Sequence[int], rest: int, provider: Provider) -> float:
    usage = reply.usage
    if usage and usage.reasoning:
        return usage.reasoning / provider.ratio
    by_seal = sum(_by_seal(sealed, provider) for sealed in seals)
    # Some hosts log the output count before the reply has ended, so it can only raise the estimate.
    by_output = usage.output / provider.ratio - rest if usage else 0
    return max(by_seal, by_output)


def _by_seal(length: int, provider: Provider) -> float:
    return max(0, length - provider.envelope) / _SEAL_CHARACTERS
