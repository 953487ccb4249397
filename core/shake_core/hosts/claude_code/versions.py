"""What shake knows of Claude Code's releases, and which rows of a later one it dare not write around."""

from shake_core.hosts.versions import release
from shake_core.model.language import tr

TESTED = (2, 1, 358)
FIRST_WITH_MODS = (2, 1, 287)
FIRST_WITH_EXPANSION_HOOK = (2, 1, 116)

CHAIN_TYPES = frozenset(("user", "assistant", "attachment", "system", "progress"))
SIDE_TYPES = frozenset(
    (
        *("last-prompt", "summary", "custom-title", "ai-title", "tag", "mode", "permission-mode"),
        *("queue-operation", "cost-state", "tools-used", "call-started", "atis-latch", "isolation-latch"),
        *("api-request", "api-request-route", "api-request-shape", "api-request-blob"),
        *("file-history-snapshot", "file-history-delta", "attribution-snapshot", "content-replacement"),
        *("agent-name", "agent-color", "agent-setting", "pr-link", "frame-link", "bridge-session"),
        *("worktree-state", "relocated", "fork-context-ref"),
    )
)


def too_new(version: str, kind: str, *, chained: bool) -> str:
    """Why a log with a row of this unknown type cannot be written, if that is so.

    Most patch releases add some bookkeeping beside the chain, which changes nothing that is sent.
    """
    digits = 3 if chained else 2
    if release(version)[:digits] <= TESTED[:digits]:
        return ""
    return tr(
        "Claude Code {version} has written a record of type {kind}, which this shake does not know, so it "
        "will not write to this session; upgrade shake.",
        version=version,
        kind=repr(kind),
    )
