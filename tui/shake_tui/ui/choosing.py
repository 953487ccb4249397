"""What a key that keeps or removes candidates decides."""

from shake_core import Refused
from shake_tui.ui.review import Review, State


def toggle(review: Review, index: int | None, scope: str) -> dict[str, bool]:
    """The choices for the row at `index` ("one"), its tool's rows ("tool") or all rows ("all").

    They are all kept if any would go, and otherwise removed.
    """
    if review.frozen:
        raise Refused("The pending shake is frozen; c cancels it, and then you can choose again.")
    reasons = review.plan.reasons
    if scope == "all":
        rows = list(range(len(reasons)))
    elif index is None:
        raise Refused("This line is not a message.")
    elif scope == "tool":
        rows = [row for row in range(len(reasons)) if review.tool(row) == review.tool(index)]
    else:
        rows = [index]
    if not (rows := [row for row in rows if review.state(row) in (State.GO, State.SPARED)]):
        why = reasons[index].value if scope == "one" and index is not None else "There is no such candidate."
        raise Refused(f"Nothing to choose here. {why}")
    plan = review.plan
    remove = not any(row in plan.candidate_at and plan.is_selected(plan.candidate_at[row]) for row in rows)
    if remove:  # What is kept by default has to be asked for by name.
        rows = [row for row in rows if not reasons[row].is_hold] or rows
    return {review.messages[row].key: remove for row in rows}
