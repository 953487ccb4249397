"""What the commands print, as JSON data and as text."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import PureWindowsPath

from shake_core import Fragment, Listing, Plan, Session
from shake_core.model.records import Record
from shake_core.model.text import clip, one_line
from shake_core.session.discovery import searched_folders
from shake_tui.format import plans as phrases
from shake_tui.format.numbers import age, file_size


def plan_data(session: Session, plan: Plan, pending: bool) -> Record:
    return {
        "host": session.host.name,
        "sessionId": session.id,
        "deep": plan.deep,
        "totalTokens": plan.total,
        "protectedTokens": plan.protected,
        "savedTokens": plan.saved,
        "thinkingTokens": plan.thinking,
        "recacheTokens": plan.recache,
        "paybackRequests": plan.payback,
        "reportedTokens": plan.context.usage,
        "pending": pending,
        "refusal": plan.refusal or session.transcript.read_only or None,
        "candidates": [
            {
                "kind": candidate.kind,
                "label": candidate.label,
                "tokens": candidate.tokens,
                "savedTokens": candidate.saved,
                "selected": plan.is_selected(candidate),
                "reason": candidate.reason.value,
            }
            for candidate in plan.candidates
        ],
    }


def plan_text(session: Session, plan: Plan, pending: bool) -> str:
    transcript = session.transcript
    lines = [f"{one_line(transcript.title) or 'Untitled'} · {session.host.name} · {session.id}", ""]
    if plan.candidates:
        lines.append(f"  {'tokens':>9} {'saves':>9}")
    for each in plan.candidates:
        kept = each.reason.name.lower() if each.reason.is_hold else "your choice"
        flag, why = ("●", "") if plan.is_selected(each) else ("○", f"  (kept: {kept})")
        lines.append(f"{flag} {each.tokens:>9,} {each.saved:>9,}  {clip(each.label, 60)}{why}")
    if plan.thinking:
        lines.append(f"● {plan.thinking:>9,} {plan.thinking:>9,}  thinking that the edit would invalidate")
    reported = f" The provider last counted {plan.context.usage:,}." if plan.context.usage else ""
    lines += [""] * bool(plan.candidates)
    lines.append(f"{phrases.totals(plan)}, with the newest ~{plan.protected:,} protected.{reported}")
    lines.append(plan.refusal or (phrases.cost(plan) if plan.saved else "No cleanup needed."))
    notes = (
        phrases.no_way_back(plan, session.host.title),
        transcript.read_only,
        "A request is pending." * pending,
    )
    if plan.deep and (standard := session.plan().saved) > plan.saved:
        lines.append(
            f"The standard shake frees more here, ~{standard:,}, since it also reaches into kept steps."
        )
    return "\n".join([*lines, *filter(None, notes)])


def listing_data(listing: Listing, title: str, cwd: str) -> Record:
    return {
        "host": listing.host.name,
        "sessionId": listing.session_id,
        "title": title,
        "cwd": cwd,
        "path": str(listing.path),
        "modified": datetime.fromtimestamp(listing.modified, UTC).isoformat(timespec="seconds"),
        "bytes": listing.size,
    }


def listing_text(rows: Sequence[Record]) -> str:
    if not rows:
        folders = "".join(f"\n  {folder}" for folder in searched_folders())
        return f"No sessions found in:{folders}\nTry `shake demo`, or give a log's path."
    width = max(len(row["sessionId"]) for row in rows)
    return "\n".join(
        f"{row['sessionId']:<{width}}  {row['host']:<11} "
        f"{age(time.time() - datetime.fromisoformat(row['modified']).timestamp()):>8} "
        f"{file_size(row['bytes']):>8}  "
        f"{one_line(project(row['cwd']), 18):<18}  {one_line(row['title'], 60)}"
        for row in rows
    )


def project(cwd: str) -> str:
    """A folder's own name. A log may come from a system with either kind of slash."""
    return PureWindowsPath(cwd).name


def fragment_data(fragment: Fragment) -> Record:
    return {
        "ref": fragment.ref,
        "kind": fragment.kind,
        "label": fragment.label,
        "totalLength": fragment.length,
    }


def fragments_text(rows: Sequence[Record]) -> str:
    width = max((len(row["ref"]) for row in rows), default=0)
    lines = (
        f"{row['ref']:<{width}}  {row['kind']:<14} {row['totalLength']:>9,} chars  " + clip(row["label"], 60)
        for row in rows
    )
    return "\n".join(lines) or "Nothing has been removed from this session."
