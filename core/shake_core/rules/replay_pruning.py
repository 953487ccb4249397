"""The policies that a replay compares. Each keeps its own version of the context as messages arrive."""

from collections import deque
from collections.abc import Mapping, Sequence
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from shake_core.model.callbacks import Count
from shake_core.model.context import Context, Message, Part, Role
from shake_core.model.meter import Meter
from shake_core.model.prices import Prices
from shake_core.model.settings import Settings
from shake_core.rules.aftermath import shaken
from shake_core.rules.auto import Moment, Situation, advise, subjects_of
from shake_core.rules.cost import reusable
from shake_core.rules.plan import Plan
from shake_core.tokens.providers import provider_of
from shake_core.tokens.weights import weigh_as_sent

_PLACEHOLDER = 10
"""The tokens that the other policies leave in a result's place."""


class Policy(StrEnum):
    NONE = "none"
    AUTO = "auto"
    MASK = "mask"
    """Mask all but the last 10 results."""
    CLEARING = "clearing"
    """Anthropic's own clearing: at 100,000 tokens, keep 3 results."""
    AGE = "age"
    """Keep 40,000 tokens of results, and wait until 20,000 can go."""


class Stretch(Struct, frozen=True):
    """A session from one compaction to the next, as it would be had nothing been shaken."""

    context: Context
    weights: Sequence[Sequence[int]]
    carried: int
    """How many of its messages were there from the start, so that their replies answered no request of it."""
    meter: Meter
    prices: Mapping[str, Prices]
    """For the context's model, and each that replied."""
    between_steps: bool = True
    """Whether the host can shake between the steps of a turn."""


class Pruner:
    """Prunes nothing."""

    def __init__(self, stretch: Stretch) -> None:
        self.stretch = stretch
        self.total = 0
        self.gone: set[str] = set()
        """The keys of the messages whose text has left."""

    def add(self, message: Message, call: Part | None, weights: Sequence[int]) -> None:
        self.total += sum(weights)

    def prune(self, moment: Moment, now: int, prices: Prices) -> int | None:
        """If it changes the context, the tokens at its start that the provider still finds in its cache."""
        return None


class Masker(Pruner):
    """Swaps the oldest results for placeholders, as many as `_due` says."""

    def __init__(self, stretch: Stretch) -> None:
        super().__init__(stretch)
        self._messages: list[Message] = []
        self._offsets = [0]
        """As if nothing had been masked."""
        self._results: deque[tuple[int, int]] = deque()
        """The index and the tokens of each result that is still there."""

    def add(self, message: Message, call: Part | None, weights: Sequence[int]) -> None:
        super().add(message, call, weights)
        if message.role is Role.TOOL:
            self._results.append((len(self._messages), sum(weights)))
        self._messages.append(message)
        self._offsets.append(self._offsets[-1] + sum(weights))

    def prune(self, moment: Moment, now: int, prices: Prices) -> int | None:
        due = [self._results.popleft() for _ in range(self._due())]
        masked = [(index, tokens) for index, tokens in due if tokens > _PLACEHOLDER]
        if not masked:
            return None
        freed_earlier = self._offsets[-1] - self.total
        self.total -= sum(tokens - _PLACEHOLDER for _, tokens in masked)
        self.gone.update(self._messages[index].key for index, _ in masked)
        return max(0, self._offsets[self._reusable(masked[0][0])] - freed_earlier)

    def _reusable(self, first: int) -> int:
        return reusable(self._messages, first, self.stretch.context.model)

    def _due(self) -> int:
        return max(0, len(self._results) - 10)


class Clearer(Masker):
    def _due(self) -> int:
        return max(0, len(self._results) - 3) if self.stretch.meter.size(self.total) > 100_000 else 0

    def _reusable(self, first: int) -> int:
        return first  # The provider does this itself, and keeps what comes before in its cache.


class Ager(Masker):
    def _due(self) -> int:
        sizes = [tokens for _, tokens in self._results]
        kept = 0
        while sizes and kept < 40_000:
            kept += sizes.pop()
        return len(sizes) if sum(sizes) >= 20_000 else 0


class Shaker(Pruner):
    """Shakes when the hosts' own policy says so."""

    def __init__(self, stretch: Stretch, settings: Settings, count: Count) -> None:
        super().__init__(stretch)
        self._settings = settings
        self._count = count
        self._messages: list[Message] = []
        self._calls: list[Part | None] = []
        self._weights: list[Sequence[int]] = []
        self._tokens: list[int] = []
        self._context = replace(stretch.context, messages=self._messages, calls=self._calls, epoch=0)
        """It grows with those lists, so that a step need not copy them."""
        self._labels: list[str] = []
        self._removed: set[str] = set()

    def add(self, message: Message, call: Part | None, weights: Sequence[int]) -> None:
        if message.usage:
            epoch = (
                -1 if len(self._messages) < self.stretch.carried and not self.gone else self._context.epoch
            )
            message = replace(message, usage=replace(message.usage, epoch=epoch))
        self._messages.append(message)
        self._calls.append(call)
        self._weights.append(weights)
        self._tokens.append(sum(weights))
        self.total += self._tokens[-1]

    def prune(self, moment: Moment, now: int, prices: Prices) -> int | None:
        if moment is Moment.STEP and not self.stretch.between_steps:
            return None
        situation = Situation(
            self._context,
            self._weights,
            self._tokens,
            moment,
            now,
            prices,
            self._settings,
            removed=self._removed,
        )
        if not (plan := advise(situation, self._count).plan):
            return None
        cached = plan.total - plan.saved - plan.recache
        self._carry_out(plan)
        return cached

    def _carry_out(self, plan: Plan) -> None:
        for candidate in plan.selected:
            self.gone.update(message.key for message in self._messages[candidate.start : candidate.stop])
            self._labels += [cut.label for cut in candidate.cuts]
        self._removed = subjects_of(reversed(self._labels))
        messages = shaken(plan, self._context.epoch + 1)
        known = dict(zip(map(id, self._messages), self._weights, strict=True))
        changed = [message for message in messages if id(message) not in known]
        weighed = iter(weigh_as_sent(changed, provider_of(self._context.model), self._count))
        self._weights = [known[id(each)] if id(each) in known else next(weighed) for each in messages]
        self._tokens = list(map(sum, self._weights))
        self.total = sum(self._tokens)
        self._messages, self._calls = messages, list(Context.of(messages, self._context.traits).calls)
        self._context = replace(
            self._context, messages=messages, calls=self._calls, epoch=self._context.epoch + 1
        )
