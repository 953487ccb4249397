"""What earlier shakes left of old turns goes altogether, so that digests do not pile up.

The user's messages stay. Each fragment is still in the log, where `shake_find` reaches it.
"""

from collections.abc import Mapping

from shake_core.model.context import Mark, Message
from shake_core.rules.candidates import Candidate, Template
from shake_core.rules.deep import kept_members
from shake_core.rules.digests import without_lines, worded
from shake_core.rules.reasons import Reason
from shake_core.rules.steps import Step, can_fold, runs_of, steps_of
from shake_core.rules.survey import Survey, is_prompt, is_reply

RECENT_TURNS = 8
RECENT_DIGESTS = 8
RECENT_TOKENS = 4000
"""What earlier shakes left stays in view until there is this much of any of the three after it."""

NOTICE = "[Your work on older requests was done and has been removed. shake_find searches all of it.]"
"""Stands once in a context, or the model would take the older requests for unanswered."""

STUB = "[Removed work]"
"""For a host that must send something in a fold's place."""


def least_text(survey: Survey) -> Template:
    return () if survey.context.traits.silent_folds else (STUB,)


def judge(
    survey: Survey, choices: Mapping[str, bool], first: int, taken: Mapping[int, Candidate]
) -> list[Candidate]:
    """Folds for what is past, from index `first` on, but for what other candidates have taken."""
    steps = [
        step
        for step in steps_of(survey, first, _horizon(survey))
        if not any(index in taken for index in step) and _goes(survey, step, choices)
    ]
    drafts = [without_lines(survey, run, Reason.PAST, least_text(survey)) for run in runs_of(survey, steps)]
    folds = [fold for fold in survey.priced(drafts) if fold.saved > 0 and fold.cuts]
    if not folds or any(_is_digest(message) and message.text == NOTICE for message in survey.messages):
        return folds
    noticed = survey.priced([worded(fold, (NOTICE,)) for fold in folds])
    position = next((at for at, fold in enumerate(noticed) if fold.saved > 0), 0)
    folds[position] = noticed[position]
    return folds if sum(fold.saved for fold in folds) > 0 else []


def _horizon(survey: Survey) -> int:
    """The index before which turns are past. Nothing is past until an earlier shake has been over it."""
    turns = digests = tokens = 0
    shaken = False
    for index in reversed(range(survey.deep_window)):
        message = survey.messages[index]
        is_full = turns >= RECENT_TURNS or digests >= RECENT_DIGESTS or tokens >= RECENT_TOKENS
        shaken = shaken or _is_digest(message) or message.mark is Mark.SHAKEN
        if shaken and is_full and message.mark is not Mark.CONTROL:
            return index + 1
        turns += is_prompt(message)
        digests += _is_digest(message) and bool(message.text)
        if _is_digest(message) or message.mark is Mark.SHAKEN:
            tokens += survey.tokens[index]
    return 0


def _goes(survey: Survey, step: Step, choices: Mapping[str, bool]) -> bool:
    first, last = survey.messages[step.start], survey.messages[step[-1]]
    if not _is_digest(last):
        return is_reply(first) and not kept_members(survey, step, choices) and can_fold(survey, step)
    # Folding these again would free nothing, and would copy their lists of fragments into the log each time.
    if last.text in ("", NOTICE):
        return False
    return can_fold(survey, step) and not any(
        survey.untouchable(index) or choices.get(survey.messages[index].key) is False for index in step
    )


def _is_digest(message: Message) -> bool:
    return message.mark is Mark.DIGEST
