"""What pi changes in the messages on their way to a model, by pi's `transform-messages.ts`."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from shake_core.model.context import Binding, Message, Part, PartKind, Role

_NO_RESULT = "No result provided"


def already_dropped(reply: Message) -> Message:
    """The provider ignores this reply's sealed thinking since an earlier edit, so another costs nothing."""
    return replace(reply, binding=Binding.FREE, parts=tuple(replace(part, sealed=0) for part in reply.parts))


def with_missing_results(messages: Iterable[Message]) -> Iterator[Message]:
    """pi answers a call that was never answered with an error. Those at the end may just be running."""
    unanswered: dict[str, Part] = {}
    for message in messages:
        if message.role is Role.TOOL:
            unanswered.pop(message.call_id, None)
        else:
            if unanswered:
                yield from (_missing_result(call, number) for number, call in enumerate(unanswered.values()))
            unanswered = {part.call_id: part for part in message.parts if part.kind is PartKind.CALL}
        yield message


def _missing_result(call: Part, number: int) -> Message:
    parts = (Part(PartKind.TEXT, _NO_RESULT, call.record, ()),)
    key = f"{call.record}#{number}"
    return Message(key, Role.TOOL, parts, call.call_id, error=True, editable=False, foldable=False)
