"""What goes only because the user chose it: a whole turn, or what they pasted into a message of their own.

Each has a choice key of its own, so that no choice about a message can select one by accident.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from shake_core.model.context import Mark, Message, Part, PartKind
from shake_core.model.fragments import Kind, Piece
from shake_core.model.language import tr
from shake_core.model.text import one_line
from shake_core.rules.blocks import Block
from shake_core.rules.candidates import Candidate, Cut, Template, covered, cut_blocks, placeholder_template
from shake_core.rules.digests import without_lines
from shake_core.rules.past import least_text
from shake_core.rules.reasons import Reason
from shake_core.rules.steps import Step, can_fold, runs_of, steps_of
from shake_core.rules.survey import Survey, is_prompt

_TURN, _PASTE = "turn:", "paste:"
_TURN_NOTE = '[The user took a turn out of the conversation here; shake_read ref="'


def turn_key(prompt: Message) -> str:
    """The choice that takes out the turn which this message of the user's opens."""
    return _TURN + prompt.key


def paste_key(prompt: Message) -> str:
    """The choice that takes the images and the long pastes out of this message of the user's."""
    return _PASTE + prompt.key


def is_optional(key: str) -> bool:
    return key.startswith((_TURN, _PASTE))


def message_key(key: str) -> str:
    """The key of the message that a choice concerns."""
    return key.partition(":")[2] if is_optional(key) else key


def judge(survey: Survey, choices: Mapping[str, bool], first: int) -> list[Candidate]:
    """The turns and pastes, from index `first` on, that the user has chosen."""
    if not (chosen := {key for key, remove in choices.items() if remove and is_optional(key)}):
        return []
    prompts = list(enumerate(survey.messages))[first:]
    turns = [
        fold for index, each in prompts if turn_key(each) in chosen for fold in turn(survey, index, choices)
    ]
    taken = covered(turns)
    pastes = [
        paste(survey, index) for index, each in prompts if paste_key(each) in chosen and index not in taken
    ]
    return [*turns, *filter(None, pastes)]


def turn(survey: Survey, index: int, choices: Mapping[str, bool]) -> list[Candidate]:
    """The folds that take out the turn which opens here. They reach into the window, since a dead end is
    often the newest turn; but work in flight, system messages and what the user keeps stay.
    """
    messages = survey.messages
    stop = next((at for at in range(index + 1, len(messages)) if is_prompt(messages[at])), len(messages))
    if not is_prompt(messages[index]):
        return []
    steps = [step for step in steps_of(survey, index, stop) if _goes_with_turn(survey, step, choices)]
    if not steps or steps[0].start != index:
        return []
    label = tr("Turn: {prompt}", prompt=one_line(messages[index].text))
    opening, *others = runs_of(survey, steps)
    drafts = [
        without_lines(survey, opening, Reason.TURN, (_TURN_NOTE, 0, '"]')),
        *[without_lines(survey, run, Reason.TURN, least_text(survey)) for run in others],
    ]
    if not drafts[0].cuts:
        return []
    key = turn_key(messages[index])
    head, *rest = survey.priced([replace(draft, key=key, label=label) for draft in drafts if draft.cuts])
    # A short prompt may cost less than the note in its place; the turn as a whole has to gain.
    folds = [head, *[fold for fold in rest if fold.saved > 0]]
    return folds if sum(fold.saved for fold in folds) > 0 else []


def _goes_with_turn(survey: Survey, step: Step, choices: Mapping[str, bool]) -> bool:
    last = survey.messages[step[-1]]
    if last.mark is Mark.CONTROL or (last.mark is Mark.DIGEST and not last.text):
        return False
    return can_fold(survey, step) and not any(
        survey.untouchable(index) or choices.get(survey.messages[index].key) is False for index in step
    )


def paste(survey: Survey, index: int) -> Candidate | None:
    """The edit that takes the images and the long pastes out of the user's message at this index."""
    message = survey.messages[index]
    if not (survey.context.traits.edits_prompts and is_prompt(message) and message.editable):
        return None
    if message.refs or survey.untouchable(index):
        return None
    blocks = survey.large_blocks([index])
    cuts: list[Cut] = []
    texts: list[tuple[Part | None, Template]] = []
    kept = 0
    for part, tokens in survey.parts(index):
        if part.kind is PartKind.IMAGE:
            texts.append((part, placeholder_template(len(cuts))))
            cuts.append(Cut(Kind.IMAGE, part.name, (Piece(part.record, part.path),), tokens))
        elif part.kind is PartKind.TEXT and (pasted := blocks.get(part) or _middle(survey, part)):
            texts.append((part, cut_blocks(part, [(_as_paste(part, each), n) for each, n in pasted], cuts)))
        else:
            kept += tokens
    if not cuts:
        return None
    draft = Candidate(
        key=paste_key(message),
        kind=cuts[0].kind,
        label=", ".join(dict.fromkeys(cut.label for cut in cuts)),
        reason=Reason.PASTE,
        start=index,
        stop=index + 1,
        tokens=survey.tokens[index],
        cuts=tuple(cuts),
        texts=tuple(texts),
        kept=kept,
    )
    (candidate,) = survey.priced([draft])
    return candidate if candidate.saved > 0 else None


def _middle(survey: Survey, part: Part) -> list[tuple[Block, int]]:
    """For a paste with no fence around it. The user's own words about it are usually at either end."""
    block, tokens = survey.middle(part, Kind.PROMPT)
    return [(block, tokens)] if tokens and tokens >= survey.settings.assistant_block_min_tokens else []


def _as_paste(part: Part, block: Block) -> Block:
    return Block(Kind.PROMPT, one_line(part.text[block.start : block.end], 60), block.start, block.end)
