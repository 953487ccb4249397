"""Steps, and the runs of neighbouring steps that can give way to one message."""

from collections.abc import Iterable, Iterator

from shake_core.model.context import Mark, Part, PartKind, Role
from shake_core.rules.survey import Survey

Step = range
"""The indexes of a message, and of the tool results that follow it."""

Run = list[Step]


def steps_of(survey: Survey, start: int, stop: int) -> Iterator[Step]:
    """The steps that begin between these indexes."""
    messages = survey.messages
    while start < stop:
        end = start + 1
        if messages[start].role is Role.ASSISTANT:
            while end < len(messages) and messages[end].role is Role.TOOL:
                end += 1
        yield range(start, end)
        start = end


def can_fold(survey: Survey, step: Step) -> bool:
    """Whether the host can take the step out, and that leaves no call or result without its other half."""
    first, *results = members = survey.messages[step.start : step.stop]
    calls = [part.call_id for part in first.parts if part.kind is PartKind.CALL]
    return (
        not (first.role is Role.TOOL and first.call_id)
        and len(set(calls)) == len(calls)
        and sorted(calls) == sorted([result.call_id for result in results])
        and survey.answered_twice.isdisjoint(survey.context.calls[step.start : step.stop])
        and not any(result.barrier for result in results)
        and (first.mark is Mark.DIGEST or not any(map(_is_unknown, first.parts)))
        and all(message.foldable for message in members)
    )


def _is_unknown(part: Part) -> bool:
    """A block that we do not know may mean something to the provider. A search that it ran is only a note."""
    return part.kind is PartKind.OTHER and part.name != "web_search_call"


def runs_of(survey: Survey, steps: Iterable[Step]) -> list[Run]:
    runs: list[Run] = []
    for step in steps:
        if runs and runs[-1][-1].stop == step.start and not survey.messages[step.start].barrier:
            runs[-1].append(step)
        else:
            runs.append([step])
    return runs
