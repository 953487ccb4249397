"""The sentences about a plan that the screen and the commands share. Their figures are meter tokens."""

from msgspec.structs import replace

from shake_core import Action, Plan, Request, short, tr, tr_count
from shake_tui.format.columns import sentences
from shake_tui.format.numbers import dollars, percent


def totals(plan: Plan) -> str:
    forecast = plan.forecast
    if not plan.saved:
        return tr("~{tokens:,} tokens", tokens=forecast.before)
    return tr(
        "~{before:,} → ~{after:,} tokens (−{share})",
        before=forecast.before,
        after=forecast.after,
        share=percent(forecast.saved, forecast.before),
    )


def window_share(plan: Plan) -> str:
    """Empty if the model's window is not known."""
    if not (window := (forecast := plan.forecast).window):
        return ""
    sizes = (forecast.before, forecast.after) if plan.saved else (forecast.before,)
    shares = " → ".join(percent(size, window) for size in sizes)
    return tr("{share} of the {window} window", share=shares, window=short(window).replace(".0", ""))


def cost(plan: Plan) -> str:
    forecast = plan.forecast
    if forecast.cost.free:
        return tr("Frees ~{saved:,} tokens, and is free now: the cache has expired.", saved=forecast.saved)
    return tr_count(
        "Frees ~{saved:,} tokens; caching ~{recache:,} again pays back in {count} request.",
        "Frees ~{saved:,} tokens; caching ~{recache:,} again pays back in ~{count} requests.",
        max(1, forecast.cost.payback),
        saved=forecast.saved,
        recache=forecast.cost.recache,
    )


def money(plan: Plan) -> str:
    """Empty if the model's prices are not known."""
    once, each = plan.forecast.cost.dollars, plan.forecast.cost.dollars_saved
    if each is None:
        return ""
    if not once:
        return tr("Estimated at list prices: {each} less a request.", each=dollars(each))
    return tr(
        "Estimated at list prices: {once} once, then {each} less a request.",
        once=dollars(once),
        each=dollars(each),
    )


def price(plan: Plan) -> str:
    return sentences(cost(plan), money(plan))


def roughness(plan: Plan) -> str:
    if not plan.forecast.rough:
        return ""
    return tr("The sizes are rough, since the log has too little recorded usage to fit them to.")


def thinking(plan: Plan) -> str:
    """How much goes for good, and whether it can be read back. Empty if none does."""
    loss, scale = plan.thinking_loss, plan.forecast.meter.scale
    metered = replace(
        loss, lost=scale(loss.lost), dropped=scale(loss.dropped), unreadable=scale(loss.unreadable)
    )
    return sentences(*metered.sentences())


def no_way_back(plan: Plan, host: str) -> str:
    """The warning for a shake that folds steps for good, if this is one."""
    if not plan.context.traits.unfolds and any(candidate.folds for candidate in plan.selected):
        if plan.deep:
            what = tr("{host} cannot undo a deep shake.", host=host)
        else:
            what = tr("{host} cannot put a whole turn back.", host=host)
        return sentences(what, tr("The steps stay readable, but never return to the context."))
    return ""


def pending(request: Request, saved: int) -> str:
    """What is pending. `saved` is what its plan frees."""
    if request.action is Action.UNDO:
        return tr_count(
            "An undo of {count} fragment is pending.",
            "An undo of {count} fragments is pending.",
            len(request.refs),
        )
    if request.action is Action.DEEP:
        return tr("A deep shake of ~{tokens:,} tokens is pending.", tokens=saved)
    return tr("A shake of ~{tokens:,} tokens is pending.", tokens=saved)


def losses(plan: Plan, host: str) -> list[str]:
    """What no undo will bring back."""
    return list(filter(None, (thinking(plan), no_way_back(plan, host))))
