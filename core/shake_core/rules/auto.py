"""When to shake automatically. The hosts and replay both ask `advise`, which goes by the log alone.

An edit makes the provider cache the messages again. Text that could go pays rent instead: the cache's read
price, on every request. So a shake is due once the rent paid since the last one has reached the price of
caching again, or when it is free because the cache has expired, or when the host would otherwise compact.
"""

from bisect import bisect_right
from collections.abc import Container, Iterable, Sequence
from enum import StrEnum
from itertools import accumulate, islice

from msgspec import Struct
from msgspec.structs import replace

from shake_core.model.callbacks import Count
from shake_core.model.context import Binding, Context, Mark, Message, Role
from shake_core.model.prices import Prices
from shake_core.model.settings import Settings
from shake_core.rules.auto_keeping import fetched_back, recent_exchanges, within, working_set
from shake_core.rules.cost import has_expired, reusable
from shake_core.rules.plan import Plan, make_plan
from shake_core.rules.survey import is_own
from shake_core.rules.tools import reads_back
from shake_core.tokens.weights import open_turn_start

WORTHWHILE = 4000
"""The fewest tokens that an automatic shake frees."""

_RESCUE_SHARE = 0.1
"""A shake that frees less of the context would only put a compaction off for a few steps."""

_RECENTLY_REMOVED = 500
_MANY_FETCHES = 5
_MOST_WIDENING = 16_000
"""The most tokens that fetching back adds to the protected window."""
_USUAL_WINDOW = 200_000
"""For a model whose window is not known."""

_SPARED_WITHIN = 200
"""What earlier shakes have spared lies among this many of the newest messages."""

_EXAMPLES, _EXAMPLE_TOKENS = 2, 1000
"""The newest calls stay even when prose fills the window, or the model may imitate a digest's lines."""


class Moment(StrEnum):
    STEP = "step"
    """Between two steps of a turn."""
    PROMPT = "prompt"
    """Before a turn's first request."""
    TURN_END = "turn-end"
    COMPACTION = "compaction"
    """The host is about to compact."""


class Situation(Struct, frozen=True):
    context: Context
    weights: Sequence[Sequence[int]]
    """Of each part."""
    tokens: Sequence[int]
    """Of each message."""
    moment: Moment
    now: int
    """In milliseconds since the epoch."""
    prices: Prices
    settings: Settings = Settings()
    kept: frozenset[str] = frozenset()
    """The keys of the messages that the user has chosen to keep, or has put back."""
    removed: Container[str] = frozenset()
    """The subjects of the calls whose text has lately been removed."""


class Advice(Struct, frozen=True):
    plan: Plan | None = None
    """The deep shake to run now."""
    stuck: bool = False
    """The host is about to compact, and too little can go to prevent it."""


def advise(situation: Situation, count: Count) -> Advice:
    if situation.moment is Moment.COMPACTION:
        return _rescue(situation, count)
    context = situation.context
    if situation.moment is Moment.STEP and _thinking_is_bound(context):
        return Advice()
    account = _Account(situation)
    if situation.moment is Moment.STEP and not account.is_worth_a_look():
        return Advice()
    # Planning takes far longer than guessing, and the guesses err towards a shake.
    if not account.may_be_due(situation.settings, ()):
        return Advice()
    settings, needed = _needs(situation)
    if not account.may_be_due(settings, needed):
        return Advice()
    plan = _plan(situation, count, settings, needed)
    return Advice(plan) if account.is_due(plan) else Advice()


def subjects_of(labels: Iterable[str]) -> set[str]:
    """`Situation.removed`, from the labels of fragments, newest first. Each starts with a tool name."""
    return {label.partition(" ")[2] for label in islice(labels, _RECENTLY_REMOVED)}


def _rescue(situation: Situation, count: Count) -> Advice:
    """A compaction would take what the agent needs as well, so that goes if the rest is not enough."""
    for settings, needed in _needs(situation), (situation.settings, set()):
        plan = _plan(situation, count, settings, needed)
        if plan.saved >= max(WORTHWHILE, _RESCUE_SHARE * plan.total):
            return Advice(plan)
    return Advice(stuck=True)


def _thinking_is_bound(context: Context) -> bool:
    """Whether an edit now would cost the model the reasoning of the turn that it is in."""
    turn = context.messages[open_turn_start(context.messages) :]
    return any(message.binding is not Binding.FREE for message in turn)


def _needs(situation: Situation) -> tuple[Settings, set[int]]:
    """The settings to shake with, and the indexes of the results that the agent is likely to need."""
    context, settings = situation.context, situation.settings
    exchanges = recent_exchanges(context, situation.tokens)
    fetched = fetched_back(exchanges, situation.removed, context.cwd)
    # Agents read a few files again in any session, so only many of those show that the window is too narrow.
    missed = fetched if len(fetched) >= _MANY_FETCHES else [each for each in fetched if reads_back(each.call)]
    wider = min(_MOST_WIDENING, sum(each.tokens for each in missed))
    settings = replace(settings, protected_tokens=settings.protected_tokens + wider)
    spared = [each for each in fetched if each.age == 0 or each in missed]
    room = (situation.prices.window or _USUAL_WINDOW) // 2  # The work itself needs the other half.
    examples = within(_EXAMPLE_TOKENS, exchanges[:_EXAMPLES])
    needed = [*within(room, spared), *working_set(exchanges, context.cwd), *examples]
    return settings, {each.index for each in needed}


def _plan(situation: Situation, count: Count, settings: Settings, needed: Iterable[int]) -> Plan:
    context = situation.context
    kept = [*situation.kept, *(context.messages[index].key for index in needed)]
    choices, seq = dict.fromkeys(kept, False), context.epoch + 1
    return make_plan(
        context, settings, count, deep=True, choices=choices, seq=seq, part_tokens=situation.weights
    )


class _Account:
    """The rent that has been paid since the last rewrite, against the price of another."""

    def __init__(self, situation: Situation) -> None:
        self._situation = situation
        context = situation.context
        self._offsets = [0, *accumulate(situation.tokens)]
        last_digest, self._requests = _since_rewrite(context)
        self._start = max(0, min(last_digest, len(context.messages) - _SPARED_WITHIN))
        self._free = has_expired(context, situation.prices, situation.now)

    def is_worth_a_look(self) -> bool:
        """At every step at first, and then at four steps for each doubling of the wait. A shake that is a
        little late costs next to nothing more, while planning at each step of a long turn would be felt.
        """
        waited = len(self._requests)
        return self._free or waited % 2 ** max(0, waited.bit_length() - 3) == 0

    def may_be_due(self, settings: Settings, needed: Container[int]) -> bool:
        """Supposing that all the recent replies and results could go, but for these."""
        messages, tokens, start = self._situation.context.messages, self._situation.tokens, self._start
        going = [
            tokens[index] if index not in needed and _may_go(messages[index]) else 0
            for index in range(start, self._window_at(len(tokens), settings))
        ]
        saved = sum(going)
        first = next((index for index, each in enumerate(going, start) if each), start)
        cached = self._offsets[reusable(messages, first, self._situation.context.model)]
        return self._pays(start, going, settings, saved, self._offsets[-1] - cached - saved)

    def is_due(self, plan: Plan) -> bool:
        going = [0.0] * len(plan.tokens)
        for candidate in plan.selected:
            for index in range(candidate.start, candidate.stop):
                going[index] = plan.tokens[index] * candidate.saved / candidate.tokens
        return self._pays(0, going, plan.settings, plan.saved, plan.recache)

    def _pays(self, start: int, going: Sequence[float], settings: Settings, saved: int, recache: int) -> bool:
        """`going` has what could go of each message from `start` on."""
        if saved < WORTHWHILE or not self._requests:
            return False
        if self._free:
            return True
        prices, offsets = self._situation.prices, self._offsets
        before = [0, *accumulate(going)]
        windows = (self._window_at(request, settings) - start for request in self._requests)
        rent = prices.cache_read * sum(before[min(max(0, window), len(going))] for window in windows)
        uncached = offsets[-1] - offsets[self._requests[0]]
        return rent >= prices.recache_premium * (recache - uncached)

    def _window_at(self, length: int, settings: Settings) -> int:
        """The first protected message, when the context was this many messages long."""
        line = self._offsets[length] - settings.protected_tokens
        return max(0, bisect_right(self._offsets, line, hi=length + 1) - 1)


def _may_go(message: Message) -> bool:
    return message.role in (Role.ASSISTANT, Role.TOOL) and not is_own(message)


def _since_rewrite(context: Context) -> tuple[int, list[int]]:
    """The index after the last digest, and those of the replies since the last rewrite, newest first."""
    requests: list[int] = []
    for index in reversed(range(len(context.messages))):
        message = context.messages[index]
        if message.mark is Mark.DIGEST:
            return index + 1, requests
        if message.role is Role.ASSISTANT and (not message.usage or message.usage.epoch == context.epoch):
            requests.append(index)
    return 0, requests
