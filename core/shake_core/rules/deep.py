"""The deep shake: each run of whole old steps becomes one digest."""

from collections.abc import Mapping

from msgspec import Struct

from shake_core.model.context import Message, PartKind
from shake_core.rules.candidates import Candidate
from shake_core.rules.digests import digest
from shake_core.rules.reasons import Reason
from shake_core.rules.steps import Run, Step, can_fold, runs_of, steps_of
from shake_core.rules.survey import Survey, is_reply
from shake_core.rules.trims import trims

VERBATIM_TOKENS = 800
"""How much of the agent's newest prose before the window stays word for word."""

SHORT_ANSWER_TOKENS = 60
"""An answer no longer than this costs about what its line in a digest would, so it stays a real reply."""


class Folding(Struct, frozen=True):
    folds: list[Candidate]
    trims: list[Candidate]
    """Edits of the large failures and read-backs in steps that do not fold."""
    reasons: dict[int, Reason]
    """Why the messages of the other steps do not fold."""
    spared: set[int]
    """The messages of steps that the user keeps whole."""


def judge(survey: Survey, choices: Mapping[str, bool], first: int, taken: Mapping[int, Candidate]) -> Folding:
    """Fold the steps from index `first` on, but for those that other candidates have taken."""
    verbatim_from = _verbatim_start(survey)
    foldable: list[Step] = []
    reasons: dict[int, Reason] = {}
    spared: set[int] = set()
    stuck: list[int] = []
    for step in steps_of(survey, first, survey.deep_window):
        if not is_reply(survey.messages[step.start]) or step.start in taken:
            continue
        if kept := kept_members(survey, step, choices):
            others = Reason.WINDOW if step.stop > survey.deep_window else Reason.KEPT_STEP
            reasons |= dict.fromkeys(step, others) | kept
            if kept.get(step.start) is Reason.CHOSEN:
                spared.update(index for index in step if not choices.get(survey.messages[index].key))
        elif len(step) == 1 and _answer_stays(survey, step.start, verbatim_from):
            reasons[step.start] = Reason.FINAL
        elif can_fold(survey, step):
            foldable.append(step)
            continue
        stuck += [index for index in step[1:] if index not in kept and index not in spared]

    folds = []
    for fold in survey.priced(_digests(survey, runs_of(survey, foldable), verbatim_from)):
        if fold.saved > 0 and fold.cuts:
            folds.append(fold)
        else:
            reasons |= dict.fromkeys(range(fold.start, fold.stop), Reason.NO_GAIN)
    return Folding(folds, trims(survey, stuck), reasons, spared)


def _digests(survey: Survey, runs: list[Run], verbatim_from: int) -> list[Candidate]:
    """A choice changes a run or two, so the digests of the others are remembered."""
    spans = [range(run[0].start, run[-1].stop) for run in runs]
    new = {span: run for span, run in zip(spans, runs, strict=True) if span not in survey.digests}
    blocks = survey.large_blocks(
        [step.start for run in new.values() for step in run if step.start >= verbatim_from]
    )
    for span, run in new.items():
        survey.digests[span] = digest(survey, run, verbatim_from=verbatim_from, blocks=blocks)
    return [survey.digests[span] for span in spans]


def kept_members(survey: Survey, step: Step, choices: Mapping[str, bool]) -> dict[int, Reason]:
    """The messages that keep a step from folding, and why."""
    kept = {}
    for index in step:
        choice = choices.get(survey.messages[index].key)
        reason = survey.protection(index, survey.deep_window)
        if not reason and not choice:
            reason = survey.holds.get(index) or (Reason.CHOSEN if choice is False else None)
        if reason:
            kept[index] = reason
    return kept


def _answer_stays(survey: Survey, index: int, verbatim_from: int) -> bool:
    """Real replies show the model how it answers, and are what the user scrolls back to."""
    is_wanted = index >= verbatim_from or survey.tokens[index] <= SHORT_ANSWER_TOKENS
    return is_wanted and _is_answer(survey.messages[index])


def _is_answer(message: Message) -> bool:
    calls = any(part.kind is PartKind.CALL for part in message.parts)
    return is_reply(message) and not calls and bool(message.text)


def _verbatim_start(survey: Survey) -> int:
    """The index of the oldest reply whose prose is recent. The one that crosses the line counts whole."""
    start, total = survey.deep_window, 0
    while start and total < VERBATIM_TOKENS:
        start -= 1
        if is_reply(survey.messages[start]):
            total += _staying_tokens(survey, start)
    return start


def _staying_tokens(survey: Survey, index: int) -> int:
    """What stays of a recent reply. Its large blocks go, but not from an answer with thinking."""
    message = survey.messages[index]
    prose = sum([tokens for part, tokens in survey.parts(index) if part.kind is PartKind.TEXT])
    if _is_answer(message) and any(part.kind is not PartKind.TEXT for part in message.parts):
        return survey.tokens[index]
    return prose - sum([tokens for blocks in survey.large_blocks([index]).values() for _, tokens in blocks])
