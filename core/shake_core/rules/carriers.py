"""Whether a digest can be sent as the result of a call. Plans and writers go by the same test."""

from collections.abc import Sequence

from shake_core.model.context import Message, PartKind, Role


def last_carrier(folded: Sequence[Message]) -> tuple[Message, Message] | None:
    """The newest reply whose call can become one to shake's tool, and the result that answers it."""
    results: list[Message] = []
    for message in reversed(folded):
        if message.role is Role.TOOL:
            results += [] if message.error else [message]  # An edit leaves the error flag as it is.
        elif results:
            calls = {part.call_id for part in message.parts if part.kind is PartKind.CALL}
            usable = calls.difference(message.fixed_calls)
            if carriers := [result for result in results if result.call_id in usable]:
                return message, carriers[0]
            results = []
    return None


def is_inside(first: Message, *, reply_follows: bool) -> bool:
    """A call cannot open the conversation, and a result at its end would look like an interrupted turn."""
    return first.role is not Role.USER and reply_follows
