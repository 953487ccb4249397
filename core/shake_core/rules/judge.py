"""Putting the rules together: which of them gets each message, and what their candidates come to."""

from collections.abc import Mapping, Sequence
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from shake_core.rules import deep as deep_rules
from shake_core.rules import optional, past, standard
from shake_core.rules.candidates import Candidate, covered
from shake_core.rules.digests import tersely, with_legend
from shake_core.rules.reasons import Reason
from shake_core.rules.survey import Survey
from shake_core.rules.thinking import ThinkingLoss, find_thoughts, first_editable, thinking_loss


class Verdicts(Struct, frozen=True):
    candidates: Sequence[Candidate]
    reasons: Sequence[Reason]
    """For each message."""
    candidate_at: Mapping[int, Candidate]
    edits: Mapping[str, Candidate]
    """The candidates that fold nothing, by key."""
    first: int
    """The index of the first message that was considered."""
    depend_on_choices: bool = False
    """Whether other choices about the same messages could give other candidates."""


def is_selected(candidate: Candidate, choices: Mapping[str, bool]) -> bool:
    """A fold is made to suit the choices, so it is always selected."""
    return candidate.folds or choices.get(candidate.key, not candidate.reason.is_hold)


class Judge:
    """Holds what no choice changes, so that a context is measured once for any number of plans."""

    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self._standard = standard.judge(survey)
        self._edits = [each for each in self._standard if isinstance(each, Candidate)]
        self._thoughts = find_thoughts(survey.context, survey.part_tokens, survey.count)

    def outcome(self, selected: Sequence[Candidate]) -> tuple[int, ThinkingLoss]:
        """The tokens that these candidates would save together, and what that does to thinking."""
        gain = sum([candidate.saved for candidate in selected])
        if not all(candidate.folds for candidate in selected):
            gain -= self.survey.note_tokens
        if gain <= 0:
            return 0, ThinkingLoss()
        folded = covered([candidate for candidate in selected if candidate.folds])
        loss = thinking_loss(self._thoughts, self.survey.context.traits.thinking, selected[0].start, folded)
        return (0 if loss.blocked else gain + loss.freed), loss

    def verdicts(self, choices: Mapping[str, bool], *, deep: bool) -> Verdicts:
        """Where thinking blocks the shake, what follows that thinking may still be shaken."""
        whole = self._verdicts_from(0, choices, deep=deep)
        if not self.outcome(whole.candidates)[1].blocked:
            return whole
        rest = self._verdicts_from(first_editable(self._thoughts), choices, deep=deep)
        is_blocked = self.outcome(_selected(whole.candidates, choices))[1].blocked
        best = rest if is_blocked and self._saved(rest.candidates, choices) else whole
        return replace(best, depend_on_choices=True)

    def _verdicts_from(self, first: int, choices: Mapping[str, bool], *, deep: bool) -> Verdicts:
        chosen = optional.judge(self.survey, choices, first)
        taken = covered(chosen)
        edits = [each for each in self._edits if each.start >= first and each.start not in taken]
        # A standard candidate that is not among the plan's in the end lies before thinking that blocks it.
        reasons = [Reason.BOUND if isinstance(each, Candidate) else each for each in self._standard]
        if deep:
            folding = deep_rules.judge(self.survey, choices, first, taken)
            for index, reason in folding.reasons.items():
                # That a result has been shaken says more than that its step is now too small to fold.
                if reason is not Reason.NO_GAIN or reasons[index] is not Reason.SHAKEN:
                    reasons[index] = reason
            edits = [each for each in edits if each.start not in folding.spared] + folding.trims
            candidates = self._deepest(folding.folds, edits, chosen, choices)
            # Only along with other work, so that a second deep shake finds nothing to do.
            if self._saved(candidates, choices):
                candidates = _in_order(
                    candidates, past.judge(self.survey, choices, first, covered(candidates))
                )
        else:
            candidates = _in_order(chosen, edits)
        candidate_at = covered(candidates)
        for index, candidate in candidate_at.items():
            reasons[index] = candidate.reason
        by_key = {each.key: each for each in candidates if not each.folds}
        return Verdicts(candidates, reasons, candidate_at, by_key, first, depend_on_choices=bool(chosen))

    def _deepest(
        self,
        folds: list[Candidate],
        edits: list[Candidate],
        chosen: list[Candidate],
        choices: Mapping[str, bool],
    ) -> list[Candidate]:
        """The folds, and the standard edits of what does not fold; never less than the edits alone.

        A digest is longer than a placeholder, so a run that is just one large result can free less folded.
        """

        def with_edits(some: list[Candidate]) -> list[Candidate]:
            folded = covered(some)
            return _in_order(chosen, some, [each for each in edits if each.start not in folded])

        plain, folded = with_edits([]), with_edits(folds)
        least, loss = self.outcome(_selected(plain, choices))
        if (surplus := self._saved(folded, choices) - least) >= 0:
            return self._explained(folded, surplus)
        freed = {each.start: each.saved for each in _selected(edits, choices)}
        freed |= {each.index: each.tokens for each in self._thoughts if each.index in loss.affected}
        better = []
        terser = self.survey.priced([tersely(self.survey, fold) for fold in folds])
        for fold, terse in zip(folds, terser, strict=True):
            to_beat = sum([freed.get(index, 0) for index in range(fold.start, fold.stop)])
            better += [each for each in (fold, terse) if each.saved >= to_beat][:1]
        mixed = with_edits(better)
        surplus = self._saved(mixed, choices) - least
        return self._explained(mixed, surplus) if surplus >= 0 else plain

    def _explained(self, candidates: list[Candidate], budget: int) -> list[Candidate]:
        """With the legend in the first digest that can pay for it, if it costs no more than this."""
        for position, fold in enumerate(candidates):
            if fold.reason is Reason.STEP:
                (explained,) = self.survey.priced([with_legend(fold)])
                if fold.saved - explained.saved > budget:
                    break
                if explained.saved > 0:
                    return [*candidates[:position], explained, *candidates[position + 1 :]]
        return candidates

    def _saved(self, candidates: Sequence[Candidate], choices: Mapping[str, bool]) -> int:
        return self.outcome(_selected(candidates, choices))[0]


def _selected(candidates: Sequence[Candidate], choices: Mapping[str, bool]) -> list[Candidate]:
    return [candidate for candidate in candidates if is_selected(candidate, choices)]


def _in_order(*groups: Sequence[Candidate]) -> list[Candidate]:
    return sorted([candidate for group in groups for candidate in group], key=attrgetter("start"))
