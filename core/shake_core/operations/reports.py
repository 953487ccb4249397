"""What the operations say outside the host, on the command line and the screen.

Their sentences are in meter tokens, while `Outcome.saved_tokens` is in our own count.
"""

from shake_core.model.language import tr, tr_count
from shake_core.model.meter import Meter
from shake_core.operations.batch import Batch
from shake_core.operations.outcome import Outcome, Result
from shake_core.operations.status import timing
from shake_core.rules.plan import Plan
from shake_core.session.session import Session


def nothing_to_free(session: Session, plan: Plan) -> Outcome:
    if not plan.deep and (deep := session.plan(deep=True, settings=plan.settings)).saved:
        pointer = tr(
            "A standard shake frees nothing here; a deep one (--deep) would free ~{tokens:,} tokens.",
            tokens=deep.forecast.saved,
        )
        return Outcome(Result.NOTHING, pointer)
    return Outcome(Result.NOTHING, tr("No cleanup needed."))


def scheduled(session: Session, plan: Plan) -> str:
    if not plan.deep:
        return tr(
            "Scheduled a shake of ~{tokens:,} tokens. {when}",
            tokens=plan.forecast.saved,
            when=timing(session),
        )
    sentences = [
        tr(
            "Scheduled a deep shake of ~{tokens:,} tokens. {when}",
            tokens=plan.forecast.saved,
            when=timing(session),
        )
    ]
    if not plan.context.traits.unfolds:
        sentences.append(
            tr(
                "{host} cannot undo it once it has run; until then it can be cancelled.",
                host=session.host.title,
            )
        )
    return " ".join(sentences)


def written(session: Session, batch: Batch, meter: Meter) -> Outcome:
    """`meter` is the one from before the write."""
    change, host = batch.change, session.host
    if not change:
        return Outcome(
            Result.NOTHING, tr("No cleanup needed: what was chosen has changed or left the context.")
        )
    sizes = {"before": meter.size(batch.before), "after": meter.size(batch.after)}
    effect = tr("It takes effect when {host} next opens the session.", host=host.title)
    if change.restored:
        done = tr_count(
            "Put back {count} fragment: ~{before:,} → ~{after:,} tokens.",
            "Put back {count} fragments: ~{before:,} → ~{after:,} tokens.",
            len(change.restored),
            **sizes,
        )
        return Outcome(Result.UNDONE, f"{done} {effect}", batch.before - batch.after, change.restored)
    done = tr_count(
        "Removed {count} fragment: ~{before:,} → ~{after:,} tokens.",
        "Removed {count} fragments: ~{before:,} → ~{after:,} tokens.",
        len(change.fragments),
        **sizes,
    )
    sentences = [done, effect]
    if change.skipped:
        sentences.append(
            tr_count(
                "Skipped {count} message that no longer qualified.",
                "Skipped {count} messages that no longer qualified.",
                change.skipped,
            )
        )
    if not session.setup.installed():
        sentences.append(
            tr("The model cannot read them back until you run `shake install {name}`.", name=host.name)
        )
    refs = [fragment.ref for fragment in change.fragments]
    return Outcome(Result.APPLIED, " ".join(sentences), batch.before - batch.after, refs)
