"""The messages that a plan would leave, worked out with no host and no log."""

from itertools import count

from msgspec.structs import replace

from shake_core.model.context import Binding, Mark, Message, Part, PartKind, Role
from shake_core.model.fragments import make_ref
from shake_core.rules.candidates import OPERATION_DIGITS, Candidate
from shake_core.rules.plan import Plan


def shaken(plan: Plan, seq: int = 1) -> list[Message]:
    """Its refs lead nowhere, and carry `seq`. A later plan can judge these messages like a host's."""
    messages = list(plan.context.messages)
    if not plan.saved:
        return messages
    for index in plan.thinking_loss.affected:
        messages[index] = _without_thinking(messages[index], taken_out=index in plan.thinking_loss.removed)
    for index in plan.thinking_loss.dormant:
        parts = tuple(replace(part, dormant=None) for part in messages[index].parts)
        messages[index] = replace(messages[index], parts=parts)
    numbers = count()
    for candidate in reversed(plan.selected):
        refs = tuple(make_ref("0" * OPERATION_DIGITS, seq, next(numbers)) for _ in candidate.cuts)
        first = messages[candidate.start]
        new = _digest(plan, candidate, refs) if candidate.folds else _edited(first, candidate, refs)
        messages[candidate.start : candidate.stop] = [new]
    return messages


def _without_thinking(reply: Message, *, taken_out: bool) -> Message:
    """Thinking that the provider drops is still sent, but nothing of it that is sealed counts any more."""
    parts = tuple(
        part
        if part.kind is not PartKind.THINKING
        else replace(part, kind=PartKind.WITHHELD, text="", sealed=0)
        if taken_out
        else replace(part, sealed=0)
        for part in reply.parts
    )
    return replace(reply, parts=parts, binding=Binding.FREE)


def _edited(message: Message, candidate: Candidate, refs: tuple[str, ...]) -> Message:
    texts = {part: text for (part, _), text in zip(candidate.texts, candidate.render(refs), strict=True)}
    parts = tuple(
        Part(PartKind.TEXT, texts[part], part.record, part.path) if part in texts else part
        for part in message.parts
    )
    return replace(message, parts=parts, mark=Mark.SHAKEN, refs=message.refs + refs)


def _digest(plan: Plan, candidate: Candidate, refs: tuple[str, ...]) -> Message:
    """What the host adds to a digest is folded into the digest's own message here."""
    (text,), key = candidate.render(refs), f"digest-{refs[0]}"
    parts = [Part(PartKind.TEXT if text else PartKind.WITHHELD, text, key, ())]
    notes = plan.context.traits.digest_notes if text and plan.judge.survey.gets_notes(candidate) else ()
    parts += [Part(PartKind.OTHER, note, key, ()) for note in notes]
    return Message(key, Role.USER, tuple(parts), mark=Mark.DIGEST, refs=refs)
