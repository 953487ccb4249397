"""A plan: the verdict on every message of a context, and what the selected candidates come to."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from math import ceil

import msgspec

from shake_core.model.callbacks import Count
from shake_core.model.context import Context, PartKind, Thinking
from shake_core.model.fragments import Kind
from shake_core.model.settings import Settings
from shake_core.rules import deep as deep_rules
from shake_core.rules import standard as standard_rules
from shake_core.rules.candidates import Candidate
from shake_core.rules.reasons import Reason
from shake_core.rules.survey import Survey

CACHE_DISCOUNT = 10
"""The payback assumes that a cached token costs a tenth of a fresh one."""

THINKING_REFUSAL = (
    "This session runs a Claude model, which rejects its earlier thinking once the history before it is "
    "edited, and this host cannot take that thinking out, so it cannot be shaken; use its own compaction."
)


@dataclass(frozen=True)
class Plan:
    """All token figures are `o200k_base` estimates of the context's messages."""

    context: Context
    settings: Settings
    deep: bool
    part_tokens: Sequence[Sequence[int]]
    tokens: Sequence[int]
    """Of each message."""
    offsets: Sequence[int]
    """The tokens before each message, and then the total."""
    window: int
    """The index of the first protected message."""
    reasons: Sequence[Reason]
    candidates: Sequence[Candidate]
    candidate_at: Mapping[int, Candidate]
    """By the index of each message that it covers."""
    edits: Mapping[str, Candidate]
    """The candidates other than runs of steps, by key."""
    thinkers: Sequence[int]
    """The indexes of the messages whose thinking an edit could invalidate."""
    thinking_offsets: Sequence[int]
    note_tokens: int
    choices: Mapping[str, bool]
    """The user's decisions by message key: true to remove."""
    selected_saving: int = 0
    selected_edits: int = 0
    """Running totals, so that a decision costs the same however many candidates there are."""

    def choose(self, choices: Mapping[str, bool]) -> "Plan":
        """This plan with more decisions. They take effect at once in a standard plan; a deep one has to be
        made again, because its runs change.
        """
        flips = self.flips(choices)
        return replace(
            self,
            choices={**self.choices, **choices},
            selected_saving=self.selected_saving + sum([sign * candidate.saved for candidate, sign in flips]),
            selected_edits=self.selected_edits + sum([sign for _, sign in flips]),
        )

    def flips(self, choices: Mapping[str, bool]) -> list[tuple[Candidate, int]]:
        """The candidates that these decisions would select (1) or unselect (-1)."""
        return [
            (candidate, 1 if remove else -1)
            for key, remove in choices.items()
            if (candidate := self.edits.get(key)) and self.is_selected(candidate) != remove
        ]

    def is_selected(self, candidate: Candidate) -> bool:
        return candidate.kind is Kind.STEPS or self.choices.get(candidate.key, not candidate.reason.is_hold)

    @cached_property
    def selected(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates if self.is_selected(candidate)]

    @property
    def total(self) -> int:
        return self.offsets[-1]

    @property
    def protected(self) -> int:
        return self.total - self.offsets[self.window]

    @cached_property
    def _first_change(self) -> int:
        return next(filter(self.is_selected, self.candidates)).start

    @cached_property
    def _first_stale_thinker(self) -> int:
        if not self.selected_saving:
            return len(self.thinkers)
        return stale_from(self.context.traits.thinking, self.thinkers, self._first_change)

    def loses_thinking(self, index: int) -> bool:
        """Whether this message's thinking has to leave with the shake."""
        position = bisect_left(self.thinkers, index, self._first_stale_thinker)
        return position < len(self.thinkers) and self.thinkers[position] == index

    @property
    def refusal(self) -> str:
        """Why this plan cannot be carried out, if it cannot."""
        stale = self._first_stale_thinker < len(self.thinkers)
        return THINKING_REFUSAL if stale and self.context.traits.thinking is Thinking.BLOCKS else ""

    @property
    def thinking(self) -> int:
        """The tokens of thinking that leave as well, because the model would reject them after the edit."""
        if self.refusal:
            return 0
        return self.thinking_offsets[-1] - self.thinking_offsets[self._first_stale_thinker]

    @cached_property
    def saved(self) -> int:
        """The context's tokens now, less its tokens afterwards."""
        if self.refusal:
            return 0
        return max(0, self.selected_saving + self.thinking - (self.note_tokens if self.selected_edits else 0))

    @property
    def recache(self) -> int:
        """The tokens that follow the first change afterwards, which the provider must cache again."""
        if not self.saved:
            return 0
        stale = self.thinkers[self._first_stale_thinker : self._first_stale_thinker + 1]
        return max(0, self.total - self.offsets[min([self._first_change, *stale])] - self.saved)

    @property
    def payback(self) -> int:
        """After how many requests the saving has covered the cost of caching again."""
        return max(1, ceil((CACHE_DISCOUNT - 1) * self.recache / self.saved)) if self.saved else 0


def stale_from(rule: Thinking, thinkers: Sequence[int], first_edit: int) -> int:
    """The position in `thinkers` from which on an edit of that message invalidates thinking."""
    if rule is Thinking.KEEP:
        return len(thinkers)
    return 0 if rule is Thinking.DROP_ALL else bisect_left(thinkers, first_edit)


def find_thinkers(context: Context) -> list[int]:
    if context.traits.thinking is Thinking.KEEP:
        return []
    return [
        index
        for index, message in enumerate(context.messages)
        if PartKind.THINKING in [part.kind for part in message.parts]
    ]


def make_plan(
    context: Context,
    settings: Settings,
    count: Count,
    *,
    deep: bool = False,
    choices: Mapping[str, bool] | None = None,
    seq: int = 0,
) -> Plan:
    """Judge a context. `seq` is the position that the refs would carry, which bears on their cost."""
    choices = choices or {}
    survey = Survey(context, settings, count)
    folds, reasons = deep_rules.judge(survey, choices) if deep else ([], {})
    for fold in folds:
        reasons |= dict.fromkeys(range(fold.start, fold.stop), Reason.STEP)
    drafts = folds
    rest = [index for index in range(len(context.messages)) if index not in reasons]
    for index, verdict in standard_rules.judge(survey, rest).items():
        if isinstance(verdict, Candidate):
            drafts.append(verdict)
        reasons[index] = verdict.reason if isinstance(verdict, Candidate) else verdict

    candidates = []
    for candidate in _priced(sorted(drafts, key=lambda draft: draft.start), count, seq):
        if candidate.saved > 0:
            candidates.append(candidate)
        else:
            reasons |= dict.fromkeys(range(candidate.start, candidate.stop), Reason.NO_GAIN)
    candidate_at = {index: each for each in candidates for index in range(each.start, each.stop)}
    thinkers = [index for index in find_thinkers(context) if index not in candidate_at]
    thinking = (
        sum([tokens for part, tokens in survey.parts(index) if part.kind is PartKind.THINKING])
        for index in thinkers
    )
    plan = Plan(
        context=context,
        settings=settings,
        deep=deep,
        part_tokens=survey.part_tokens,
        tokens=survey.tokens,
        offsets=[0, *accumulate(survey.tokens)],
        window=survey.window,
        reasons=[reasons[index] for index in range(len(context.messages))],
        candidates=candidates,
        candidate_at=candidate_at,
        edits={each.key: each for each in candidates if each.kind is not Kind.STEPS},
        thinkers=thinkers,
        thinking_offsets=[0, *accumulate(thinking)],
        note_tokens=sum(count(context.traits.notes)),
        choices=choices,
    )
    return replace(
        plan,
        selected_saving=sum([candidate.saved for candidate in plan.selected]),
        selected_edits=sum([candidate.kind is not Kind.STEPS for candidate in plan.selected]),
    )


def _priced(drafts: Sequence[Candidate], count: Count, seq: int) -> list[Candidate]:
    firsts = accumulate((len(draft.cuts) for draft in drafts), initial=0)
    counts = iter(
        count(
            [text for draft, first in zip(drafts, firsts, strict=False) for text in draft.preview(seq, first)]
        )
    )
    return [
        msgspec.structs.replace(
            draft, saved=draft.tokens - draft.kept - sum([next(counts) for _ in draft.texts])
        )
        for draft in drafts
    ]
