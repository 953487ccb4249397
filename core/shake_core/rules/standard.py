"""The standard shake: large tool results, and large blocks of plain replies."""

from collections.abc import Iterable

from shake_core.model.context import Mark, Part, PartKind, Role
from shake_core.model.fragments import Kind, Piece, placeholder
from shake_core.rules.candidates import Candidate, Cut, Template, cut_blocks, placeholder_template
from shake_core.rules.reasons import Reason
from shake_core.rules.survey import Blocks, Survey
from shake_core.rules.tools import reads_back, result_label


def judge(survey: Survey) -> list[Candidate | Reason]:
    """For each message, a candidate that frees something, or the reason why there is none."""
    reasons = [_exclusion(survey, index) for index in range(len(survey.messages))]
    eligible = [index for index, reason in enumerate(reasons) if reason is None]
    verdicts = dict(_verdicts(survey, eligible))
    for candidate in survey.priced([each for each in verdicts.values() if isinstance(each, Candidate)]):
        verdicts[candidate.start] = candidate if candidate.saved > 0 else Reason.NO_GAIN
    return [reason or verdicts[index] for index, reason in enumerate(reasons)]


def _exclusion(survey: Survey, index: int) -> Reason | None:
    message = survey.messages[index]
    if message.mark is Mark.SHAKEN:
        return Reason.SHAKEN
    if reason := survey.protection(index, survey.window):
        return reason
    if message.error:
        return Reason.ERROR
    if reads_back(survey.context.calls[index]):
        return Reason.READ_BACK
    if not message.editable:
        return Reason.FIXED
    if message.role is not Role.TOOL and any(part.kind is not PartKind.TEXT for part in message.parts):
        return Reason.MIXED
    return None


def _verdicts(survey: Survey, indexes: list[int]) -> Iterable[tuple[int, Candidate | Reason]]:
    blocks = survey.large_blocks([index for index in indexes if survey.messages[index].role is not Role.TOOL])
    for index in indexes:
        is_result = survey.messages[index].role is Role.TOOL
        yield index, _result(survey, index) if is_result else _reply(survey, index, blocks)


def _result(survey: Survey, index: int) -> Candidate | Reason:
    total, minimum = survey.tokens[index], survey.settings.tool_text_min_tokens
    if total < minimum:
        return Reason.SMALL
    message = survey.messages[index]
    nothing_to_remove = ("", *map(placeholder, message.refs))
    texts = [
        (part, tokens)
        for part, tokens in survey.parts(index)
        if part.kind is PartKind.TEXT and part.text not in nothing_to_remove
    ]
    size = sum(tokens for _, tokens in texts)
    if not texts or size < minimum:
        return Reason.SMALL
    label = result_label(survey.context.calls[index], survey.context.cwd)
    return Candidate(
        key=message.key,
        kind=Kind.TOOL_TEXT,
        label=label,
        reason=survey.holds.get(index, Reason.TOOL_TEXT),
        start=index,
        stop=index + 1,
        tokens=total,
        cuts=tuple(
            Cut(Kind.TOOL_TEXT, label, (Piece(part.record, part.path),), tokens) for part, tokens in texts
        ),
        texts=tuple((part, placeholder_template(cut)) for cut, (part, _) in enumerate(texts)),
        kept=total - size,
    )


def _reply(survey: Survey, index: int, blocks: Blocks) -> Candidate | Reason:
    message = survey.messages[index]
    if not any(part in blocks for part in message.parts):
        return Reason.PROSE
    marker = "" if message.excerpt else survey.context.traits.excerpt_marker
    cuts: list[Cut] = []
    texts: list[tuple[Part | None, Template]] = []
    kept = 0
    for part, tokens in survey.parts(index):
        if marker or part in blocks:
            texts.append((part, (marker, *cut_blocks(part, blocks.get(part, ()), cuts))))
            marker = ""  # It opens the first part only.
        else:
            kept += tokens
    return Candidate(
        key=message.key,
        kind=cuts[0].kind,
        label=", ".join(dict.fromkeys(cut.label for cut in cuts)),
        reason=Reason.BLOCKS,
        start=index,
        stop=index + 1,
        tokens=survey.tokens[index],
        cuts=tuple(cuts),
        texts=tuple(texts),
        kept=kept,
    )
