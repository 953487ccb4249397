"""All that one command prints for a program. The keys are a contract: see docs/commands.md."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

import shake_core as core
from shake_core import Fragment, Plan, Request, Session, tr
from shake_tui.format.sessions import Entry, Replayed, Sizes

Json = dict[str, Any]


def plan(session: Session, plan: Plan, request: Request | None) -> Json:
    forecast = plan.forecast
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
        "meterTokens": forecast.before,
        "meterSavedTokens": forecast.saved,
        "meterOverheadTokens": forecast.overhead,
        "meterRough": forecast.rough,
        "windowTokens": forecast.window,
        "cacheExpired": forecast.cost.free,
        "dollars": forecast.cost.dollars,
        "dollarsSaved": forecast.cost.dollars_saved,
        "pending": request is not None,
        "pendingAction": request and request.action,
        "refusal": plan.refusal or session.read_only or None,
        "candidates": [
            {
                "kind": candidate.kind,
                "label": candidate.label,
                "tokens": candidate.tokens,
                "savedTokens": candidate.saved,
                "selected": plan.is_selected(candidate),
                "reason": tr(candidate.reason.value),
            }
            for candidate in plan.candidates
        ],
    }


def sessions(entries: Sequence[Entry]) -> list[Json]:
    return [
        {
            "host": entry.listing.host.name,
            "sessionId": entry.listing.session_id,
            "title": entry.title,
            "cwd": entry.cwd,
            "path": str(entry.listing.path),
            "modified": datetime.fromtimestamp(entry.listing.modified, UTC).isoformat(timespec="seconds"),
            "bytes": entry.listing.size,
            **_sizes(entry.standard, entry.deep),
        }
        for entry in entries
    ]


def _sizes(standard: Sizes | None, deep: Sizes | None) -> Json:
    return {
        "totalTokens": standard and standard.total,
        "savedTokens": standard and standard.saved,
        "meterTokens": standard and standard.meter,
        "meterSavedTokens": standard and standard.meter_saved,
        "meterDeepSavedTokens": deep and deep.meter_saved,
    }


def status(checkup: "core.Checkup", session: Session | None) -> Json:
    data: Json = msgspec.to_builtins(checkup)
    if session:
        sizes = _sizes(Sizes.of(session.plan()), Sizes.of(session.plan(deep=True)))
        data["session"] = {"host": session.host.name, "sessionId": session.id, **sizes}
    return data


def fragments(removed: Sequence[Fragment]) -> list[Json]:
    return [
        {"ref": each.ref, "kind": each.kind, "label": each.label, "totalLength": each.length}
        for each in removed
    ]


def replay(replayed: Sequence[Replayed], total: "core.Replay") -> Json:
    sessions = [
        {"host": each.host, "sessionId": each.session_id, "title": each.title, "path": str(each.path)}
        | each.replay.as_json()
        for each in replayed
    ]
    return {"sessions": sessions, "total": total.as_json()}
