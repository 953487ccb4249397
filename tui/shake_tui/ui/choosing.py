"""What a key that keeps or removes candidates decides."""

from shake_core import Reason, Refused, paste_key, tr, turn_key
from shake_tui.format.columns import sentences
from shake_tui.ui.review import Review, State


def toggle(review: Review, index: int | None, scope: str) -> dict[str, bool]:
    """The choices for the row at `index` ("one"), its "turn", its "tool", or "all" rows.

    They are all kept if any would go, and otherwise removed.
    """
    _require_open(review)
    plan = review.plan
    if scope in ("one", "turn") and index is not None and plan.reasons[index] is Reason.TURN:
        return toggle_turn(review, index)
    rows = [
        row
        for row in _within(review, index, scope)
        if review.state(row) in (State.GO, State.SPARED) and not review.taken_out(row)
    ]
    if not rows:
        why = tr(plan.reasons[index].value) if scope == "one" and index is not None else ""
        raise Refused(sentences(tr("Nothing to choose here."), why))
    remove = not any(row in plan.candidate_at and plan.is_selected(plan.candidate_at[row]) for row in rows)
    if remove:  # What is kept by default has to be asked for by name.
        rows = [row for row in rows if not plan.reasons[row].is_hold] or rows
    return {review.messages[row].key: remove for row in rows}


def toggle_turn(review: Review, index: int | None) -> dict[str, bool]:
    """Take out the whole turn that this row is in, prompt and all, or keep it after all."""
    prompt = _prompt(review, index)
    chosen = review.plan.reasons[prompt] is Reason.TURN
    if not (chosen or review.plan.turn_offer(prompt)):
        raise Refused(
            tr("This turn cannot be taken out: it is too small, still under way, or fixed by its host.")
        )
    return {turn_key(review.messages[prompt]): not chosen}


def toggle_paste(review: Review, index: int | None) -> dict[str, bool]:
    """Take the images and the long pastes out of this turn's prompt, or keep them after all."""
    prompt = _prompt(review, index)
    chosen = review.plan.reasons[prompt] is Reason.PASTE
    if not review.plan.context.traits.edits_prompts:
        raise Refused(tr("{host} does not let your own messages be edited.", host=review.host))
    if not (chosen or review.plan.paste_offer(prompt)):
        raise Refused(tr("This turn's prompt has no image or long paste that could go."))
    return {paste_key(review.messages[prompt]): not chosen}


def _require_open(review: Review) -> None:
    if review.frozen:
        raise Refused(tr("The pending shake is frozen; c cancels it, and then you can choose again."))


def _prompt(review: Review, index: int | None) -> int:
    _require_open(review)
    if index is None or not (turn := review.outline.row_of[index].turn):
        raise Refused(tr("This line is in no turn."))
    return turn.prompt


def _within(review: Review, index: int | None, scope: str) -> list[int]:
    everything = range(len(review.messages))
    if scope == "all":
        return list(everything)
    if index is None:
        return []
    if scope == "tool":
        return [row for row in everything if review.tool(row) == review.tool(index)]
    own = review.outline.row_of[index]
    rows = own.turn.rows if scope == "turn" and own.turn else [own]
    return [member for row in rows for member in row.members]
