"""What the preview says about the line under the cursor."""

from shake_core import Candidate, Kind, Mark, PartKind, Reason, Role, clip, tr, tr_count
from shake_tui.format import messages, plans
from shake_tui.format.columns import sentences
from shake_tui.ui.outline import Row, Turn
from shake_tui.ui.review import Review, State
from shake_tui.ui.widgets.text_pane import Passage
from shake_tui.ui.widgets.timeline_rows import FIXED_LINE, THINKING_LINE, WINDOW_LINE

_LONGEST = 12_000
_SHORT_CALL = 200
"""The row's label says all there is to say about arguments of up to this many characters."""


def title_of(review: Review, line: int | None) -> str:
    if line is None or line < 0:
        titles = {
            THINKING_LINE: tr("Thinking"),
            WINDOW_LINE: tr("The protected window"),
            FIXED_LINE: tr("The fixed part"),
        }
        return titles.get(line or 0, tr("Preview"))
    message, call = review.messages[line], review.plan.context.calls[line]
    subject = (
        f" · {clip(messages.label(message, call, review.plan.context.cwd), 56)}"
        if call and message.mark is not Mark.DIGEST
        else ""
    )
    return messages.speaker(message, call) + subject


def language_at(review: Review, index: int) -> str:
    from shake_tui.ui.highlighting import language_of

    message = review.messages[index]
    is_result = message.role is Role.TOOL and message.mark is not Mark.DIGEST
    return language_of(title_of(review, index)) if is_result else "markdown"


def text_of(review: Review, index: int) -> str:
    """All that is on a row: its message, and then its call and what else came before it."""
    texts = [messages.body(review.messages[index])]
    call = review.plan.context.calls[index]
    if call and len(call.text) > _SHORT_CALL:
        texts.append(messages.section(call))
    for member in review.outline.row_of[index].members[:-1]:
        parts = review.messages[member].parts
        texts += [messages.section(part) for part in parts if part.kind is not PartKind.CALL]
    return "\n\n".join(texts)


def passages(review: Review, line: int | None) -> list[Passage]:
    if line is None:
        return []
    if line < 0:
        return [Passage(text, ink="plain") for text in _about(review, line) if text]
    row, text = review.outline.row_of[line], text_of(review, line)
    heads_turn = row.turn and row is row.turn.rows[0]
    shown = [
        *(_turn(review, row.turn) if row.turn and heads_turn else _verdict(review, row)),
        Passage(tr("its text"), rule=True),
        Passage(text[:_LONGEST], language_at(review, line)),
    ]
    if len(text) > _LONGEST:
        more = tr("… {count:,} more characters; enter pages through all.", count=len(text) - _LONGEST)
        shown.append(Passage(more, ink="muted"))
    return shown


def _about(review: Review, line: int) -> list[str]:
    if line == WINDOW_LINE:
        return [tr("No shake touches the messages below this line. Press w to try another size.")]
    if line == THINKING_LINE:
        return [plans.thinking(review.plan) or tr("No thinking leaves while nothing is selected.")]
    return [
        tr(
            "Every request also carries the host's system prompt and the definitions of its tools. They are "
            "not in the log, so their size comes from what the provider has counted. No shake touches them."
        ),
        plans.roughness(review.plan),
    ]


def _turn(review: Review, turn: Turn) -> list[Passage]:
    size = tr_count(
        "This turn: ~{tokens:,} tokens, with {count} call.",
        "This turn: ~{tokens:,} tokens, with {count} calls.",
        turn.calls,
        tokens=turn.tokens,
    )
    shown = [Passage(size, ink="strong")]
    if review.messages[turn.prompt].refs:
        return [*shown, *_verdict(review, turn.rows[0])]
    if review.frozen or review.read_only:
        return shown
    plan, prompt = review.plan, turn.prompt
    whole, paste = sum(each.saved for each in plan.turn_offer(prompt)), plan.paste_offer(prompt)
    if plan.reasons[prompt] is Reason.TURN:
        going = tr(
            "It goes whole, which saves ~{tokens:,}; x keeps it after all.", tokens=review.metered(whole)
        )
        return [*shown, Passage(going, ink="go")]
    if any(review.state(row.index) in (State.GO, State.SPARED) for row in turn.rows[1:]):
        shown.append(Passage(tr("Space keeps or removes its candidates."), ink="muted"))
    if whole:
        offer = tr("x takes the whole turn out, which saves ~{tokens:,}.", tokens=review.metered(whole))
        shown.append(Passage(offer, ink="muted"))
    if paste and plan.reasons[prompt] is Reason.PASTE:
        going = tr(
            "What you pasted goes, which saves ~{tokens:,}; v keeps it after all.",
            tokens=review.metered(paste.saved),
        )
        shown.append(Passage(going, ink="go"))
    elif paste:
        offer = tr(
            "v takes out what you pasted, which saves ~{tokens:,}.", tokens=review.metered(paste.saved)
        )
        shown.append(Passage(offer, ink="muted"))
    return shown


def _verdict(review: Review, row: Row) -> list[Passage]:
    plan, index = review.plan, row.index
    refs, state = review.messages[index].refs, review.state(index)
    if candidate := plan.candidate_at.get(index):
        return _candidate(review, candidate, index)
    if state is State.REMOVED:
        size = tr_count(
            "~{tokens:,} tokens; ~{was:,} removed in {count} fragment",
            "~{tokens:,} tokens; ~{was:,} removed in {count} fragments",
            len(refs),
            tokens=row.tokens,
            was=review.was[index],
        )
        keys = tr("Enter reads it, u puts it back.") if review.can_undo(refs) else tr("Enter reads it.")
        return [Passage(size, ink="removed"), Passage(keys, ink="muted")]
    key = tr("Space lets it fold.") if state is State.SPARED else ""
    thinks = any(map(plan.loses_thinking, row.members))
    return [
        Passage(tr("~{tokens:,} tokens; stays", tokens=row.tokens), ink="strong"),
        Passage(sentences(tr(plan.reasons[index].value), key), ink="muted"),
        *[Passage(tr("Its thinking leaves with the shake."), ink="go")] * thinks,
    ]


def _candidate(review: Review, candidate: Candidate, index: int) -> list[Passage]:
    goes, reason = review.plan.is_selected(candidate), review.plan.reasons[index]
    before, saved = review.metered(candidate.tokens), review.metered(candidate.saved)
    sizes = {"before": before, "after": before - saved, "saved": saved}
    if candidate.folds:
        verdict = tr("This run: ~{before:,} → ~{after:,} tokens, saves ~{saved:,}.", **sizes)
        key = tr("x keeps this turn after all.") if reason is Reason.TURN else tr("Space keeps this step.")
    elif goes:
        verdict, key = (
            tr("~{before:,} → ~{after:,} tokens, saves ~{saved:,}.", **sizes),
            tr("Space keeps it."),
        )
    else:
        verdict = tr("~{before:,} → ~{after:,} tokens, would save ~{saved:,}.", **sizes)
        key = tr("Space removes it.")
    shown = [Passage(sentences(verdict, "" if review.frozen else key), ink="go" if goes else "strong")]
    if reason.is_hold:
        shown.append(Passage(tr(reason.value), ink="muted"))
    after = "\n".join(candidate.render(["shake:1:…"] * len(candidate.cuts)))
    if candidate.kind is Kind.TOOL_TEXT:
        return [*shown, Passage(tr("In its place: {text}", text=after))]
    if not after:
        return [*shown, Passage(tr("Nothing is sent in its place."), ink="muted")]
    cut = after[:_LONGEST] + "…" * (len(after) > _LONGEST)
    return [*shown, Passage(tr("in its place"), rule=True), Passage(cut)]
