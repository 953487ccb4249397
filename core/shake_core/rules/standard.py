"""The standard shake: large tool results, and large blocks of plain replies."""

from collections.abc import Iterable

from shake_core.model.context import Mark, Part, PartKind, Role
from shake_core.model.fragments import Kind, Piece, placeholder
from shake_core.rules.blocks import Block
from shake_core.rules.candidates import Candidate, Cut, Template, cut_blocks, placeholder_template
from shake_core.rules.reasons import Reason
from shake_core.rules.survey import Survey
from shake_core.rules.tools import hold_reason, result_label


def judge(survey: Survey, indexes: Iterable[int]) -> dict[int, Candidate | Reason]:
    """For each of these messages, a candidate not yet priced or the reason why there is none."""
    verdicts: dict[int, Candidate | Reason] = {}
    replies = []
    for index in indexes:
        message = survey.context.messages[index]
        reason = survey.protection(index)
        if message.mark is Mark.SHAKEN:
            verdicts[index] = Reason.SHAKEN
        elif reason or not message.editable:
            verdicts[index] = reason or Reason.FIXED
        elif message.role is Role.TOOL:
            verdicts[index] = _result(survey, index)
        elif any(part.kind is not PartKind.TEXT for part in message.parts):
            verdicts[index] = Reason.MIXED
        else:
            replies.append(index)
    blocks = survey.large_blocks(replies)
    return verdicts | {index: _reply(survey, index, blocks) for index in replies}


def _result(survey: Survey, index: int) -> Candidate | Reason:
    total, minimum = survey.tokens[index], survey.settings.tool_text_min_tokens
    if total < minimum:
        return Reason.SMALL
    message, call = survey.context.messages[index], survey.context.calls[index]
    skipped = ("", *map(placeholder, message.refs))
    parts = [
        pair for pair in survey.parts(index) if pair[0].kind is PartKind.TEXT and pair[0].text not in skipped
    ]
    size = sum(tokens for _, tokens in parts)
    if not parts or size < minimum:
        return Reason.SMALL
    label = result_label(call)
    return Candidate(
        message.key,
        Kind.TOOL_TEXT,
        label,
        hold_reason(call) or Reason.TOOL_TEXT,
        index,
        index + 1,
        total,
        cuts=tuple(
            Cut(Kind.TOOL_TEXT, label, (Piece(part.record, part.path),), tokens) for part, tokens in parts
        ),
        texts=tuple((part, placeholder_template(cut)) for cut, (part, _) in enumerate(parts)),
        kept=total - size,
    )


def _reply(survey: Survey, index: int, blocks: dict[Part, list[tuple[Block, int]]]) -> Candidate | Reason:
    message = survey.context.messages[index]
    if not any(part in blocks for part in message.parts):
        return Reason.PROSE
    marker = "" if message.excerpt else survey.context.traits.excerpt_marker
    cuts: list[Cut] = []
    texts: list[tuple[Part | None, Template]] = []
    kept = 0
    for part, tokens in survey.parts(index):
        if marker or part in blocks:
            texts.append((part, (marker, *cut_blocks(part, blocks.get(part, ()), cuts))))
            marker = ""
        else:
            kept += tokens
    label = ", ".join(dict.fromkeys(cut.label for cut in cuts))
    total = survey.tokens[index]
    return Candidate(
        message.key,
        cuts[0].kind,
        label,
        Reason.BLOCKS,
        index,
        index + 1,
        total,
        tuple(cuts),
        tuple(texts),
        kept,
    )
