"""All that one command prints for a person."""

import time
from collections.abc import Sequence
from itertools import pairwise
from os.path import commonprefix

import shake_core as core
from shake_core import Candidate, Fragment, Plan, Request, Session, clip, one_line, short, tr, tr_count
from shake_tui.format import plans
from shake_tui.format.columns import cells, cut, sentences, table
from shake_tui.format.numbers import age
from shake_tui.format.sessions import Entry, Replayed, current_folder

_SHORTEST_ID = 8
_REPLAYS_SHOWN = 10


def plan(session: Session, plan: Plan, request: Request | None, *, frozen: bool) -> str:
    """A `frozen` plan is that of the pending request."""
    forecast = plan.forecast
    rows = [("", tr("~tokens"), tr("saves"), ""), *(_candidate(plan, each) for each in plan.candidates)]
    if plan.saved and plan.thinking_loss.freed:
        size = f"{forecast.meter.scale(plan.thinking_loss.freed):,}"
        rows.append(("●", size, size, tr("thinking that the edit would invalidate")))
    makeup = tr(
        "The system prompt and the tools take ~{fixed:,}, and the newest ~{protected:,} are protected.",
        fixed=forecast.overhead,
        protected=forecast.meter.scale(plan.protected),
    )
    lines = (
        " · ".join(filter(None, (plans.totals(plan), plans.window_share(plan)))),
        makeup,
        plans.roughness(plan),
        *([plan.refusal] if plan.refusal else _verdict(session, plan)),
        session.read_only,
        _pending(session, request, frozen=frozen) if request else "",
    )
    paragraphs = (_heading(session), "\n".join(table(rows, "<>><")) * bool(plan.candidates))
    return "\n\n".join([*filter(None, paragraphs), "\n".join(filter(None, lines))])


def _heading(session: Session) -> str:
    return f"{one_line(session.title) or tr('Untitled')} · {session.host.name} · {session.id}"


def _candidate(plan: Plan, candidate: Candidate) -> tuple[str, str, str, str]:
    scale, label = plan.forecast.meter.scale, clip(candidate.label, 60)
    if not (goes := plan.is_selected(candidate)):
        label += "  " + (tr("(kept by default)") if candidate.reason.is_hold else tr("(kept by your choice)"))
    return "●" if goes else "○", f"{scale(candidate.tokens):,}", f"{scale(candidate.saved):,}", label


def _verdict(session: Session, plan: Plan) -> list[str]:
    if plan.saved:
        return [plans.cost(plan), plans.money(plan), *plans.losses(plan, session.host.title)]
    deep = None if plan.deep else session.plan(deep=True)
    if deep and deep.saved:
        return [
            tr(
                "The standard shake finds nothing, but --deep would free ~{tokens:,} tokens.",
                tokens=deep.forecast.saved,
            )
        ]
    return [tr("No cleanup needed.")]


def _pending(session: Session, request: Request, *, frozen: bool) -> str:
    waiting = core.pending_plan(session)
    return sentences(
        plans.pending(request, waiting.forecast.saved if waiting else 0),
        tr("This is its plan.") if frozen else tr("`shake apply` would run that, and not this plan."),
    )


def sessions(entries: Sequence[Entry], ids: Sequence[str], width: int | None) -> str:
    """`ids` are those of all sessions. On a terminal, which has a `width`, each is cut to a unique prefix."""
    if not ids:
        folders = "".join(f"\n  {folder}" for folder in core.searched_folders())
        return tr("No sessions found in:{folders}\nTry `shake demo`, or give a log's path.", folders=folders)
    if not entries:
        return tr("No session matches; `shake list` alone shows them all.")
    lengths = _unique_lengths(ids) if width else {}
    here = current_folder()
    rows = [
        (
            "",
            tr("session"),
            tr("host"),
            tr("age"),
            tr("~tokens"),
            tr("frees"),
            tr("deep"),
            tr("project"),
            tr("title"),
        )
    ]
    for entry in entries:
        listing, state = entry.listing, entry.state and f"[{tr(entry.state)}] "
        rows.append(
            (
                "*" * entry.belongs_to(here),
                listing.session_id[: lengths.get(listing.session_id)],
                listing.host.name,
                age(time.time() - listing.modified),
                *figures(entry),
                cut(one_line(entry.project), 16),
                state + one_line(entry.title, 80),
            )
        )
    return "\n".join(cut(line, width or cells(line)) for line in table(rows, "<<<>>>><<"))


def figures(entry: Entry) -> tuple[str, str, str]:
    """Its size, and what the standard and the deep shake would free."""
    if not (entry.standard and entry.deep):
        return "", "", ""
    standard, deep = (
        f"−{short(each.meter_saved)}" if each.saved else "–" for each in (entry.standard, entry.deep)
    )
    return short(entry.standard.meter), standard, deep


def _unique_lengths(ids: Sequence[str]) -> dict[str, int]:
    # Some hosts start every id with the same word.
    lengths = {
        each: _SHORTEST_ID + len(each.partition("-")[0]) * each.partition("-")[0].isalpha() for each in ids
    }
    for pair in pairwise(sorted(lengths)):
        for each in pair:
            lengths[each] = max(lengths[each], len(commonprefix(pair)) + 1)  # noqa: RUF071 - ids, not paths.
    return lengths


def fragments(removed: Sequence[Fragment]) -> str:
    if not removed:
        return tr("Nothing has been removed from this session.")
    rows = [
        (each.ref, each.kind, tr("{count:,} chars", count=each.length), clip(each.label, 60))
        for each in removed
    ]
    return "\n".join(table(rows, "<<><"))


def found(found: "core.Found", query: str) -> str:
    if not found.matches:
        return tr("“{query}” is in nothing that has been removed from this session.", query=query)
    lines: list[str] = []
    for match in found.matches:
        # An excerpt may hold other matches too. Its own is a third of the way in, or at its offset.
        before, hit, after = snippet(match.excerpt, query, min(match.offset, len(match.excerpt) // 3))
        lines += (
            f"{match.ref} --offset {match.offset}  {clip(match.label, 60)}",
            f"    {cut(before + hit + after, 150)}",
        )
    if found.more:
        lines.append(tr_count("… and {count} more match.", "… and {count} more matches.", found.more))
    return "\n".join(lines)


def snippet(text: str, query: str, near: int = 0) -> tuple[str, str, str]:
    """The match nearest to a place, between what stands before and after it on its line."""
    start, end = min(core.matches_in(text, query), key=lambda span: abs(span[0] - near), default=(0, 0))
    before, after = text[max(0, start - 24) : start], text[end : end + 240]
    return before.rpartition("\n")[2].lstrip(), text[start:end], after.partition("\n")[0].rstrip()


def status(checkup: "core.Checkup", session: Session | None) -> str:
    rows = [(tr("host"), tr("version"), "shake", tr("auto"))]
    for host in checkup.hosts:
        if not host.installed:
            rows.append(
                (
                    host.title,
                    host.version or "–",
                    tr("not installed") if host.found else tr("host not found"),
                    "",
                )
            )
        else:
            state = tr("working") if host.working else tr("not working")
            rows.append((host.title, host.version or "–", state, tr("on") if host.auto else tr("off")))
    problems = [*checkup.problems, *(problem for host in checkup.hosts for problem in host.problems)]
    notes = [(problem.what, problem.remedy) for problem in problems]
    for request in checkup.requests:
        names = {"title": one_line(request.title or request.session_id, 50), "host": request.host}
        if request.failure:
            what = sentences(tr("A request for “{title}” ({host}) failed.", **names), request.failure)
        else:
            what = tr("A request for “{title}” ({host}) is pending.", **names)
        notes.append((what, request.remedy))
    if not any(host.found for host in checkup.hosts):
        notes.append((tr("No host is on this machine, but there is a sample session to try."), "shake demo"))
    verdict = "\n".join(f"{what}\n  → {remedy}" for what, remedy in notes) or tr(
        "All is well, and nothing is pending."
    )
    about = [_standing(session)] if session else []
    return "\n\n".join(["\n".join(table(rows, "<<<<")), verdict, *about])


def _standing(session: Session) -> str:
    standard, deep, request = session.plan(), session.plan(deep=True), core.pending(session)
    waiting = core.pending_plan(session)
    lines = (
        _heading(session),
        tr("Standard shake: {totals}", totals=plans.totals(standard)),
        tr("Deep shake: {totals}", totals=plans.totals(deep)),
        plans.pending(request, waiting.forecast.saved if waiting else 0) if request else "",
        session.read_only,
    )
    return "\n".join(filter(None, lines))


def replay(replayed: Sequence[Replayed], total: "core.Replay") -> str:
    from shake_tui.format import replays  # It loads the replay's code, which no other command needs.

    if not total.requests:
        return replays.verdict(total)
    rows = [(tr("session"), tr("host"), tr("requests"), tr("cost"), tr("with auto"), tr("share"))]
    for each in sorted(replayed, key=lambda each: -each.replay.none.cost)[:_REPLAYS_SHOWN]:
        one = each.replay
        title = cut(one_line(each.title or each.session_id), 32)
        plain, auto = replays.cost(total, one.none), replays.cost(total, one.auto)
        rows.append((title, each.host, f"{one.requests:,}", plain, auto, f"{1 - one.saving:.0%}"))
    listed = table(rows, "<<>>>>")
    if len(replayed) > _REPLAYS_SHOWN:
        listed.append(tr("… and {count:,} smaller.", count=len(replayed) - _REPLAYS_SHOWN))
    paragraphs = (listed, replays.bills(total), [replays.verdict(total), *replays.caveats(total)])
    return "\n\n".join(map("\n".join, paragraphs))
