"""The single lines that shake shows inside a host: receipts, the status and the figure.

Their sizes are in meter tokens, since the host's own meter stands beside them.
"""

from collections.abc import Sequence

from shake_core.model.fragments import Fragment, Kind
from shake_core.model.language import tr, tr_count
from shake_core.model.request import Action, Request
from shake_core.model.text import short
from shake_core.operations.batch import Batch
from shake_core.operations.drafting import thaw
from shake_core.operations.status import pending
from shake_core.rules.cost import Forecast
from shake_core.rules.plan import Plan
from shake_core.session.replaying import Savings, saved_so_far
from shake_core.session.session import Session

_WORTH_A_MENTION = 0.05
"""The share of what is left that a deep shake has to free, for a line to point to it."""
_TRIFLE = 500


class Receipt:
    """Made before a request runs, and worded once its batch is known."""

    def __init__(self, session: Session, request: Request) -> None:
        self._host, self._request = session.host, request
        self._meter, self._unfolds = session.meter(), session.context.traits.unfolds
        self._deep_frees = session.plan(deep=True).saved if request.action is Action.SHAKE else 0
        # Turning automatic shakes on has said once that thinking may go.
        self._lost = thaw(session, request).thinking if request.removes and not request.automatic else 0

    def text(self, batch: Batch) -> str:
        change = batch.change
        if self._request.action is Action.DISMISS:
            return ""
        if not change:
            return tr("What was chosen has changed or left the context, so nothing was done.")
        sizes = {
            "before": short(self._meter.size(batch.before)),
            "after": short(self._meter.size(batch.after)),
        }
        if change.restored:
            return tr_count(
                "{before} → {after} tokens, {count} result put back.",
                "{before} → {after} tokens, {count} results put back.",
                _results([batch.rehearsed.ledger.fragments[ref] for ref in change.restored]),
                **sizes,
            )
        done = tr_count(
            "{before} → {after} tokens, {count} result removed.",
            "{before} → {after} tokens, {count} results removed.",
            _results(change.fragments),
            **sizes,
        )
        if self._request.automatic:
            done = tr("Automatic: {receipt}", receipt=done)
        sentences = [done, self._next_step(batch)]
        if self._lost:
            lost = short(self._meter.scale(self._lost))
            sentences.append(tr("{size} tokens of thinking are gone for good.", size=lost))
        return " ".join(sentences)

    def _next_step(self, batch: Batch) -> str:
        command = self._host.command
        if batch.change.folds and not self._unfolds:
            return tr("{host} cannot undo this; the text still reads back.", host=self._host.title)
        more = self._meter.scale(max(0, self._deep_frees - batch.change.saved))
        if more > batch.change.usage * _WORTH_A_MENTION:
            return tr(
                "{command} undo puts them back; {command} deep would free {more} more.",
                command=command,
                more=short(more),
            )
        return tr("{command} undo puts them back.", command=command)


def _results(fragments: Sequence[Fragment]) -> int:
    """A result in several blocks leaves a fragment for each."""
    return len(
        {
            each.pieces[0].record if each.kind is Kind.TOOL_TEXT else each.ref
            for each in fragments
            if each.kind is not Kind.THINKING
        }
    )


def _is_worth_a_mention(forecast: Forecast) -> bool:
    return forecast.saved > max(_TRIFLE, forecast.after * _WORTH_A_MENTION)


def nothing_to_free(session: Session, plan: Plan) -> str:
    size = short(plan.forecast.before)
    if not plan.deep and _is_worth_a_mention(deep := session.plan(deep=True).forecast):
        return tr(
            "{size} tokens, and no large old result; {command} deep would free {deep}.",
            size=size,
            command=session.host.command,
            deep=short(deep.saved),
        )
    return tr("{size} tokens, and nothing to free.", size=size)


def status_line(session: Session, *, automatic: bool) -> str:
    standard, deep = session.plan().forecast, session.plan(deep=True).forecast
    sentences = [
        _size(standard),
        tr(
            "{command} would free {standard}, {command} deep {deep}.",
            command=session.host.command,
            standard=short(standard.saved),
            deep=short(deep.saved),
        ),
        _savings(saved_so_far(session)),
        tr("Automatic shakes are on.") if automatic else tr("Automatic shakes are off."),
    ]
    if pending(session):
        sentences.append(tr("A request is pending."))
    elif failure := session.slot.failure():
        sentences.append(tr("The last request failed: {reason}", reason=failure))
    return " ".join(filter(None, sentences))


def _size(forecast: Forecast) -> str:
    size = ("~" if forecast.rough else "") + short(forecast.before)
    if forecast.share_before is None:
        return tr("{size} tokens.", size=size)
    return tr("{size} tokens, {share} of the window.", size=size, share=f"{forecast.share_before:.0%}")


def _savings(savings: Savings) -> str:
    if not savings.shakes:
        return ""
    tokens, dollars = short(savings.tokens), round(savings.dollars or 0, 2)
    if dollars > 0:
        return tr_count(
            "{count} shake has saved {tokens} tokens so far, about ${dollars} at list prices.",
            "{count} shakes have saved {tokens} tokens so far, about ${dollars} at list prices.",
            savings.shakes,
            tokens=tokens,
            dollars=f"{dollars:,.2f}",
        )
    if dollars < 0:
        return tr_count(
            "{count} shake has saved {tokens} tokens so far, and has yet to pay for caching again.",
            "{count} shakes have saved {tokens} tokens so far, and have yet to pay for caching again.",
            savings.shakes,
            tokens=tokens,
        )
    return tr_count(
        "{count} shake has saved {tokens} tokens so far.",
        "{count} shakes have saved {tokens} tokens so far.",
        savings.shakes,
        tokens=tokens,
    )


def figure(session: Session) -> str:
    """For a status line, which has little room."""
    forecast = session.plan(deep=True).forecast
    size = short(forecast.before)
    if session.slot.failure():
        return tr("{size}, failed: see {command} status", size=size, command=session.host.command)
    if not _is_worth_a_mention(forecast) or session.read_only:
        return size
    return tr("{size}, {free} can go", size=size, free=short(forecast.saved))
