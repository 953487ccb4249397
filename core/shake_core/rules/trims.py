"""In a deep shake, a large failure or read-back whose step does not fold loses its middle."""

from msgspec.structs import replace

from shake_core.model.context import PartKind
from shake_core.model.fragments import Kind
from shake_core.rules.candidates import Candidate, Cut, cut_blocks
from shake_core.rules.reasons import Reason
from shake_core.rules.survey import Survey
from shake_core.rules.tools import reads_back, result_label


def trims(survey: Survey, results: list[int]) -> list[Candidate]:
    """The edits of those results at these indexes that gain by it."""
    drafts = [_trim(survey, index) for index in results]
    return [each for each in survey.priced(list(filter(None, drafts))) if each.saved > 0]


def _trim(survey: Survey, index: int) -> Candidate | None:
    """Both ends stay, since that is where a result says that it failed, or what it is a page of."""
    message, call = survey.messages[index], survey.context.calls[index]
    if not (message.error or reads_back(call)) or not message.editable or message.refs:
        return None
    texts = [(part, tokens) for part, tokens in survey.parts(index) if part.kind is PartKind.TEXT]
    part, size = max(texts, key=lambda text: text[1], default=(None, 0))
    if part is None or size < survey.settings.tool_text_min_tokens:
        return None
    block, tokens = survey.middle(part, Kind.TOOL_TEXT)
    if not tokens:
        return None
    cuts: list[Cut] = []
    template, label = cut_blocks(part, [(block, tokens)], cuts), result_label(call, survey.context.cwd)
    return Candidate(
        key=message.key,
        kind=Kind.TOOL_TEXT,
        label=label,
        reason=Reason.TRIM,
        start=index,
        stop=index + 1,
        tokens=survey.tokens[index],
        cuts=(replace(cuts[0], label=label),),
        texts=((part, template),),
        kept=survey.tokens[index] - size,
    )
