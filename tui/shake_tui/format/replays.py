"""The figures and sentences of a replay, for the screen and `shake replay`."""

from shake_core import Bill, Policy, Replay, short, tr, tr_count, tr_later
from shake_tui.format.columns import table
from shake_tui.format.numbers import dollars, percent

_POLICIES = {
    Policy.NONE: tr_later("No pruning"),
    Policy.AUTO: tr_later("Automatic shakes"),
    Policy.MASK: tr_later("Mask all but 10 results"),
    Policy.CLEARING: tr_later("Clear at 100k, keep 3"),
    Policy.AGE: tr_later("Keep 40k of results"),
}


def verdict(replay: Replay) -> str:
    if not replay.requests:
        return tr("There is no request to replay yet.")
    if not replay.auto.shakes:
        return tr_count(
            "No automatic shake would have paid in {count} request, so none would have run.",
            "No automatic shake would have paid in {count} requests, so none would have run.",
            replay.requests,
        )
    figures = {"share": f"{abs(replay.saving):.0%}", "requests": replay.requests}
    if replay.saving < 0:
        return tr("Automatic shakes would have cost {share} more over {requests:,} requests.", **figures)
    return tr(
        "Automatic shakes would have saved {share} of the input cost of {requests:,} requests.", **figures
    )


def bills(replay: Replay) -> list[str]:
    """A table: its heading, and then a line for each policy."""
    rows = [(tr("policy"), tr("cost"), tr("share"), tr("tokens sent"), tr("shakes"), tr("blind edits"))]
    for policy, bill in replay.bills.items():
        blind = f"{bill.blind_edits:,} / {bill.edits:,}"
        share = percent(bill.share_of(replay.none), 1)
        rows.append(
            (tr(_POLICIES[policy]), cost(replay, bill), share, short(bill.tokens), f"{bill.shakes:,}", blind)
        )
    return table(rows, "<>>>>>")


def cost(replay: Replay, bill: Bill) -> str:
    return dollars(bill.dollars) if replay.priced and bill.dollars is not None else short(bill.cost)


def caveats(replay: Replay) -> list[str]:
    return [
        tr("This assumes that the agent would have done the same work."),
        tr("Money is an estimate at list prices.")
        if replay.priced
        else tr("Cost is in tokens at the input price."),
        tr("A blind edit is one to a file whose text has left; it is charged a second read."),
    ]
