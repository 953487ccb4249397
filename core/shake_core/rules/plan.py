"""A plan: the verdict on every message of a context, and what the selected candidates come to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from shake_core.model.callbacks import Count
from shake_core.model.context import Context
from shake_core.model.meter import Basis
from shake_core.model.settings import Settings
from shake_core.rules import cost, optional
from shake_core.rules.candidates import Candidate
from shake_core.rules.judge import Judge, Verdicts, is_selected
from shake_core.rules.reasons import Reason
from shake_core.rules.survey import Survey
from shake_core.rules.thinking import ThinkingLoss, blocked_sentence
from shake_core.tokens.weights import weigh


@dataclass(frozen=True)
class Plan:
    """All token figures are `o200k_base` estimates of the context's messages."""

    judge: Judge
    verdicts: Verdicts
    deep: bool
    choices: Mapping[str, bool]
    """The user's decisions by key: true to remove."""
    basis: Basis = field(default_factory=Basis)

    @property
    def context(self) -> Context:
        return self.judge.survey.context

    @property
    def settings(self) -> Settings:
        return self.judge.survey.settings

    @property
    def part_tokens(self) -> Sequence[Sequence[int]]:
        return self.judge.survey.part_tokens

    @property
    def tokens(self) -> Sequence[int]:
        """Of each message."""
        return self.judge.survey.tokens

    @property
    def offsets(self) -> Sequence[int]:
        """The tokens before each message, and then the total."""
        return self.judge.survey.offsets

    @property
    def window(self) -> int:
        """The index of the first protected message."""
        return self.judge.survey.deep_window if self.deep else self.judge.survey.window

    @property
    def total(self) -> int:
        return self.offsets[-1]

    @property
    def protected(self) -> int:
        return self.total - self.offsets[self.window]

    @property
    def reasons(self) -> Sequence[Reason]:
        """For each message."""
        return self.verdicts.reasons

    @property
    def candidates(self) -> Sequence[Candidate]:
        return self.verdicts.candidates

    @property
    def candidate_at(self) -> Mapping[int, Candidate]:
        """By the index of each message that it covers."""
        return self.verdicts.candidate_at

    def is_selected(self, candidate: Candidate) -> bool:
        return is_selected(candidate, self.choices)

    @cached_property
    def selected(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates if is_selected(candidate, self.choices)]

    def choose(self, choices: Mapping[str, bool]) -> "Plan":
        """This plan with more decisions: the same as one that was made with them all."""
        merged = {**self.choices, **choices}
        if self.deep or self.verdicts.depend_on_choices or any(map(optional.is_optional, choices)):
            return replace(self, verdicts=self.judge.verdicts(merged, deep=self.deep), choices=merged)
        return replace(self, choices=merged)

    def flips(self, choices: Mapping[str, bool]) -> list[tuple[Candidate, int]]:
        """The edits that these decisions would select (1) or unselect (-1)."""
        return [
            (candidate, 1 if remove else -1)
            for key, remove in choices.items()
            if (candidate := self.verdicts.edits.get(key)) and self.is_selected(candidate) != remove
        ]

    def turn_offer(self, index: int) -> list[Candidate]:
        """What choosing `turn_key` of the user's message at this index would take out, if anything."""
        return optional.turn(self.judge.survey, index, self.choices) if index >= self.verdicts.first else []

    def paste_offer(self, index: int) -> Candidate | None:
        """What choosing `paste_key` of the user's message at this index would take out, if anything."""
        return optional.paste(self.judge.survey, index) if index >= self.verdicts.first else None

    @cached_property
    def _outcome(self) -> tuple[int, ThinkingLoss]:
        return self.judge.outcome(self.selected)

    @property
    def saved(self) -> int:
        """The context's tokens now, less its tokens afterwards."""
        return self._outcome[0]

    @property
    def thinking_loss(self) -> ThinkingLoss:
        return self._outcome[1]

    @property
    def thinking(self) -> int:
        """The tokens of thinking that go for good with this shake, those inside folded steps included."""
        return self.thinking_loss.lost

    def loses_thinking(self, index: int) -> bool:
        """Whether this message stays, and its thinking goes."""
        return index in self.thinking_loss.affected

    @cached_property
    def thinking_at_stake(self) -> int:
        """The thinking that would be freed beside the candidates, if all of them were selected."""
        return self.judge.outcome(self.candidates)[1].freed

    @property
    def refusal(self) -> str:
        """Why this plan cannot be carried out, if it cannot."""
        return blocked_sentence() if self.thinking_loss.blocked else ""

    @property
    def first_change(self) -> int:
        """The index of the first message that would change, if only by losing its thinking."""
        starts = [candidate.start for candidate in self.selected[:1]]
        return min([*starts, *self.thinking_loss.removed[:1]], default=len(self.tokens))

    @property
    def recache(self) -> int:
        """The tokens that the provider must cache again."""
        return cost.recached(self.context, self.offsets, self.first_change, self.saved) if self.saved else 0

    @cached_property
    def forecast(self) -> cost.Forecast:
        """The plan in meter tokens and money."""
        return cost.forecast(self.basis, self.total, self.saved, self.recache)

    @property
    def payback(self) -> int:
        """After how many requests the saving has covered the cost of caching again."""
        return self.forecast.cost.payback


def make_plan(
    context: Context,
    settings: Settings,
    count: Count,
    *,
    deep: bool = False,
    choices: Mapping[str, bool] | None = None,
    seq: int = 0,
    part_tokens: Sequence[Sequence[int]] | None = None,
) -> Plan:
    """Judge a context. `seq` is the position that the refs would carry, which bears on their cost.

    A caller that has weighed the context already can pass `part_tokens`.
    """
    weights = weigh(context, count) if part_tokens is None else part_tokens
    judge, choices = Judge(Survey(context, settings, count, weights, seq)), choices or {}
    return Plan(judge, judge.verdicts(choices, deep=deep), deep, choices)
