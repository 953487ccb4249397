"""Sentences about a plan that the screen and the commands share."""

from shake_core import Plan
from shake_core.model.text import plural
from shake_tui.format.numbers import percent


def totals(plan: Plan) -> str:
    if not plan.saved:
        return f"~{plan.total:,} tokens"
    return f"~{plan.total:,} → ~{plan.total - plan.saved:,} tokens (−{percent(plan.saved, plan.total)})"


def cost(plan: Plan) -> str:
    return (
        f"Frees ~{plan.saved:,} tokens; ~{plan.recache:,} must be cached again. That pays back in "
        f"~{plural(plan.payback, 'request')} if cached tokens cost a tenth."
    )


def thinking(plan: Plan) -> str:
    return (
        f"~{plan.thinking:,} tokens of thinking leave too, since this model would reject them after an edit."
    )


def no_way_back(plan: Plan, host: str) -> str:
    """The warning for a deep shake that cannot be undone, if this is one."""
    if plan.deep and not plan.context.traits.unfolds:
        return f"{host} cannot undo a deep shake: the steps stay readable, but never return to the context."
    return ""
