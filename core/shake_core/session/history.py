"""A session's whole past, put together from the context as it stood before each rewrite."""

from collections.abc import Sequence
from itertools import accumulate

from msgspec import Struct
from msgspec.structs import replace

from shake_core.model.context import Context, Mark, Message, Role
from shake_core.rules.cost import reusable
from shake_core.rules.replay_pruning import Stretch
from shake_core.session.session import Session
from shake_core.tokens.meter import Sample, fit, samples_of
from shake_core.tokens.weights import weigh


class Sent(Struct, frozen=True, gc=False):
    """What one request really held, in our tokens."""

    tokens: int
    reusable: int | None = None
    """For the first after a shake or an undo, how much of it the provider could find in its cache."""


class _Draft(Struct):
    """A stretch, while the epochs that shakes have cut it into are still being added."""

    last: Context
    messages: list[Message]
    carried: int
    samples: list[Sample]


class History:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._originals: dict[str, Message] = {}
        """Each message as it first appeared."""
        self._drafts: list[_Draft] = []
        self._cached: Sequence[Message] = ()
        """The messages of the last epoch that had a request."""
        self.sent: dict[str, Sent] = {}
        """By the key of the reply."""
        if session.context.epoch:
            session.measurer.visit_epochs(self._add_epoch)
        self._add_epoch(session.context)

    def stretches(self) -> list[Stretch]:
        """The session from compaction to compaction, as if it had never been shaken."""
        every_sample = [sample for draft in self._drafts for sample in draft.samples]
        return [self._finished(draft, every_sample) for draft in self._drafts if draft.messages]

    def _add_epoch(self, context: Context) -> None:
        originals = self._originals
        new = [message for message in context.messages if message.key not in originals]
        if self._drafts and not _was_compacted(self._drafts[-1].last, context):
            new = [message for message in new if message.mark not in (Mark.DIGEST, Mark.CONTROL)]
        else:  # Digests that a stretch starts with stay, since what they stand for is not part of it.
            carried = max(
                (at + 1 for at, each in enumerate(context.messages) if each.key in originals), default=0
            )
            start = [originals.get(message.key, message) for message in context.messages[:carried]]
            self._drafts.append(_Draft(context, start, carried, []))
            originals.update((message.key, message) for message in start)
            new, self._cached = list(context.messages[carried:]), ()
        originals.update((message.key, message) for message in new)
        weights = weigh(context, self._session.count)
        draft = self._drafts[-1]
        draft.last = context
        draft.messages += new
        draft.samples += samples_of(context, self._session.count, weights)
        self._note_requests(context, weights, {each.key for each in new if each.role is Role.ASSISTANT})

    def _note_requests(self, context: Context, weights: Sequence[Sequence[int]], replies: set[str]) -> None:
        messages, offsets = context.messages, [0, *accumulate(map(sum, weights))]
        indexes = [index for index, message in enumerate(messages) if message.key in replies]
        self.sent |= {messages[index].key: Sent(offsets[index]) for index in indexes}
        if not indexes:
            return
        first = indexes[0]
        pairs = zip(self._cached, messages[:first], strict=False)
        changed = next((at for at, (old, new) in enumerate(pairs) if old.checksum() != new.checksum()), None)
        if changed is not None:
            cached = offsets[reusable(messages[:first], changed, context.model)]
            self.sent[messages[first].key] = Sent(offsets[first], cached)
        self._cached = messages

    def _finished(self, draft: _Draft, every_sample: Sequence[Sample]) -> Stretch:
        session, last = self._session, draft.last
        context = replace(last, messages=draft.messages, calls=Context.of(draft.messages, last.traits).calls)
        models = {context.model, *(message.usage.model for message in draft.messages if message.usage)}
        return Stretch(
            context,
            weigh(context, session.count),
            draft.carried,
            fit(draft.samples or every_sample, context.model),
            {model: session.measurer.prices(context, model) for model in models},
            session.host.shakes_between_steps,
        )


def _was_compacted(before: Context, after: Context) -> bool:
    """A shake brings new refs, and an undo drops only shake's own messages. A compaction drops others, with
    no ref to show for them.
    """
    if _refs(after) - _refs(before):
        return False
    keys = {message.key for message in after.messages}
    return any(message.key not in keys and not message.mark for message in before.messages)


def _refs(context: Context) -> set[str]:
    return {ref for message in context.messages for ref in message.refs}
