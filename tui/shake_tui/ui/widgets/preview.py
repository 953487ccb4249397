"""What the preview says about the line under the cursor."""

from shake_core import Kind, Mark, Role
from shake_core.model.text import clip, plural
from shake_tui.format import messages as wording
from shake_tui.format import plans as phrases
from shake_tui.ui.review import Review, State
from shake_tui.ui.widgets.text_pane import Passage
from shake_tui.ui.widgets.timeline import THINKING_LINE, WINDOW_LINE

_LONGEST = 12_000


def title_of(review: Review, line: int | None) -> str:
    if line is None or line < 0:
        return {THINKING_LINE: "Thinking", WINDOW_LINE: "The protected window"}.get(line or 0, "Preview")
    message, call = review.messages[line], review.plan.context.calls[line]
    return wording.speaker(message, call) + (f" · {clip(wording.label(message, call), 56)}" if call else "")


def language_at(review: Review, index: int) -> str:
    from shake_tui.ui.highlighting import language_of

    return language_of(title_of(review, index)) if review.messages[index].role is Role.TOOL else "markdown"


def passages(review: Review, line: int | None) -> list[Passage]:
    plan = review.plan
    if line is None:
        return []
    if line == WINDOW_LINE:
        return [
            Passage(
                "No shake touches the messages below this line. Press w to try another size.", ink="plain"
            )
        ]
    if line == THINKING_LINE:
        return [
            Passage(phrases.thinking(plan), ink="plain"),
            Passage("It stays readable under r.", ink="muted"),
        ]
    text = wording.body(review.messages[line])
    shown = [
        *_verdict(review, line),
        Passage("now", rule=True),
        Passage(text[:_LONGEST], language_at(review, line)),
    ]
    if len(text) > _LONGEST:
        shown.append(
            Passage(f"… {len(text) - _LONGEST:,} more characters; enter pages through all.", ink="muted")
        )
    return shown


def _verdict(review: Review, index: int) -> list[Passage]:
    plan, message, state = review.plan, review.messages[index], review.state(index)
    reason, tokens = plan.reasons[index], plan.tokens[index]
    if state is State.REMOVED:
        undo = ", u puts it back" if message.mark is not Mark.DIGEST or plan.context.traits.unfolds else ""
        return [
            Passage(
                f"~{tokens:,} tokens; ~{review.was[index]:,} removed in "
                f"{plural(len(message.refs), 'fragment')}",
                ink="removed",
            ),
            Passage(f"Enter reads it{undo}.", ink="muted"),
        ]
    if (candidate := plan.candidate_at.get(index)) is None:
        thinking = [Passage("Its thinking leaves with the shake.", ink="go")] * plan.loses_thinking(index)
        key = " Space lets it fold." if state is State.SPARED else ""
        return [
            Passage(f"~{tokens:,} tokens; stays", ink="strong"),
            Passage(reason.value + key, ink="muted"),
            *thinking,
        ]
    run = "This run: " if candidate.kind is Kind.STEPS else ""
    sizes = f"{run}~{candidate.tokens:,} → ~{candidate.tokens - candidate.saved:,} tokens"
    goes = plan.is_selected(candidate)
    it = "this step" if run else "it"
    key = "" if review.frozen else f" Space keeps {it}." if goes else " Space removes it."
    after = "\n".join(candidate.render(["shake:1:…"] * len(candidate.cuts)))
    verdict = f"{sizes}, {'saves' if goes else 'would save'} ~{candidate.saved:,}.{key}"
    shown = [Passage(verdict, ink="go" if goes else "strong")]
    if reason.is_hold:
        shown.append(Passage(reason.value, ink="muted"))
    if candidate.kind is Kind.TOOL_TEXT:
        return [*shown, Passage(f"In its place: {after}")]
    return [
        *shown,
        Passage("in its place", rule=True),
        Passage(after[:_LONGEST] + "…" * (len(after) > _LONGEST)),
    ]
