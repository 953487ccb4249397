"""The deep shake: each run of whole old steps becomes one digest.

A digest is sent in the user's role, so it holds no tool output: only the agent's prose and a line a call.
"""

from collections.abc import Iterator, Mapping

from shake_core.model.context import Part, PartKind, Role
from shake_core.model.fragments import Kind, Piece
from shake_core.model.text import plural
from shake_core.rules.blocks import Block
from shake_core.rules.candidates import Candidate, Cut, cut_blocks
from shake_core.rules.reasons import Reason
from shake_core.rules.survey import Survey
from shake_core.rules.tools import hold_reason, result_label, subject

HEADER = "[Record of your earlier work, not a user message. shake_read a ref for the details.]"

_SUBJECT_WIDTH = 60


def judge(survey: Survey, choices: Mapping[str, bool]) -> tuple[list[Candidate], dict[int, Reason]]:
    """The runs to fold, not yet priced, and the verdicts on the steps that must stay untouched.

    Messages in neither, such as a step that the host cannot fold, are left to the standard rules.
    """
    messages = survey.context.messages
    runs: list[list[range]] = []
    untouched: dict[int, Reason] = {}
    for step in _steps(survey):
        whole = _is_whole(survey, step)
        reasons = {index: reason for index in step if (reason := _keeps(survey, index, choices))}
        # In a step that cannot fold, a choice concerns its own message only.
        if reasons and (whole or set(reasons.values()) != {Reason.CHOSEN}):
            fallback = Reason.WINDOW if step.stop > survey.window else Reason.KEPT_STEP
            untouched |= dict.fromkeys(step, fallback) | reasons
        elif whole:
            if runs and runs[-1][-1].stop == step.start and not messages[step.start].barrier:
                runs[-1].append(step)
            else:
                runs.append([step])
    blocks = survey.large_blocks([step.start for run in runs for step in run])
    return [_digest(survey, run, blocks) for run in runs], untouched


def _steps(survey: Survey) -> Iterator[range]:
    """Each reply that starts before the window, with the results that follow it."""
    messages = survey.context.messages
    for start in range(survey.window):
        if messages[start].role is Role.ASSISTANT:
            stop = start + 1
            while stop < len(messages) and messages[stop].role is Role.TOOL:
                stop += 1
            yield range(start, stop)


def _keeps(survey: Survey, index: int, choices: Mapping[str, bool]) -> Reason | None:
    if reason := survey.protection(index):
        return reason
    choice = choices.get(survey.context.messages[index].key)
    if choice:
        return None
    return hold_reason(survey.context.calls[index]) or (None if choice is None else Reason.CHOSEN)


def _is_whole(survey: Survey, step: range) -> bool:
    reply, *results = members = survey.context.messages[step.start : step.stop]
    calls = [part.call_id for part in reply.parts if part.kind is PartKind.CALL]
    return (
        sorted(calls) == sorted({result.call_id for result in results})
        and len(calls) == len(results)
        and not any(result.barrier for result in results)
        and not any(part.kind is PartKind.OTHER for part in reply.parts)
        and all(message.foldable for message in members)
    )


def _digest(survey: Survey, run: list[range], blocks: dict[Part, list[tuple[Block, int]]]) -> Candidate:
    messages = survey.context.messages
    template: list[str | int] = [HEADER]
    cuts: list[Cut] = []

    def add_line(line: str, kind: Kind, label: str, sections: list[tuple[Part, int, str]]) -> None:
        pieces = tuple(Piece(part.record, part.path, heading) for part, _, heading in sections)
        template.extend((f"\n- {line} ", len(cuts)))
        cuts.append(Cut(kind, label, pieces, sum(tokens for _, tokens, _ in sections)))

    def add_image(part: Part, tokens: int) -> None:
        add_line(part.name, Kind.IMAGE, part.name, [(part, tokens, "")])

    for step in run:
        results = {messages[index].call_id: index for index in step[1:]}
        # The step's thinking is read through its first call, which saves a line.
        thinking = [
            (part, tokens, "thinking")
            for part, tokens in survey.parts(step.start)
            if part.kind is PartKind.THINKING and part.text
        ]
        for part, tokens in survey.parts(step.start):
            if part.kind is PartKind.TEXT and part.text:
                template += "\n", *cut_blocks(part, blocks.get(part, ()), cuts)
            elif part.kind is PartKind.IMAGE:
                add_image(part, tokens)
            elif part.kind is PartKind.CALL:
                result = list(survey.parts(results[part.call_id]))
                sections = [*thinking, (part, tokens, "arguments")]
                sections += [
                    (piece, size, "result") for piece, size in result if piece.kind is not PartKind.IMAGE
                ]
                line = f"{part.name} {subject(part, _SUBJECT_WIDTH)}".strip()
                add_line(line, Kind.CALL, result_label(part), sections)
                thinking = []
                for piece, size in result:
                    if piece.kind is PartKind.IMAGE:
                        add_image(piece, size)
        if thinking:
            add_line("thinking", Kind.THINKING, "thinking", thinking)
    start, stop = run[0].start, run[-1].stop
    return Candidate(
        messages[start].key,
        Kind.STEPS,
        f"{plural(len(run), 'step')} from {cuts[0].label}" if cuts else "",
        Reason.STEP,
        start,
        stop,
        sum(survey.tokens[start:stop]),
        tuple(cuts),
        ((None, tuple(template)),),
    )
