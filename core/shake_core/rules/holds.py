"""Results that stay unless the user selects them, since the model would not know to ask for them again."""

import re

from shake_core.model.context import Context, Message, Part
from shake_core.rules.reasons import Reason
from shake_core.rules.tools import arguments, plain_name, targets

_BY_TOOL = {
    name: reason
    for reason, names in {
        Reason.SKILL: "skill loadskill useskill slashcommand",
        Reason.PLAN: "plan enterplanmode exitplanmode",
        Reason.REPORT: "task agent taskoutput agentoutputtool subagent subagentfork workflow ralph waitagent",
        Reason.ANSWER: "askuserquestion askuser question requestuserinput",
    }.items()
    for name in names.split()
}
_WRITERS = {"write", "edit", "multiedit", "applypatch"}
_INSTRUCTIONS = re.compile(
    r"(?<![\w.-])(?:SKILL|(?:AGENTS|CLAUDE)(?:\.local|\.override)?|APPEND_SYSTEM)\.md\b"
    r"|\.claude/rules/\S+\.md\b",
    re.IGNORECASE,
)
_PLAN_FILE = re.compile(r"\.\w[\w-]*/plans/\S+\.md\b")
_MEMORY_FILE = re.compile(
    r"(?:/projects/[^/\s]+/memory|/agent-memory(?:-local)?|\.\w[\w-]*/memor(?:y|ies))/\S+\.md\b"
    r"|(?<![\w.-])MEMORY\.md\b"
)
_COMMITTING = re.compile(r"""\bgit (?:add|commit)\b(?:"[^"]*+"|'[^']*+'|[^&;|\n])*+""")
"""It names a file without reading it."""
_USER_FEEDBACK = re.compile(r"the user (?:said|provided the following reason)", re.IGNORECASE)


def find_holds(context: Context) -> dict[int, Reason]:
    """By the index of each held result. Of calls repeated with the same result, the newest is held."""
    newest: dict[tuple[str, str], tuple[int, Reason]] = {}
    drafts: list[tuple[str, str]] = []
    for index, (message, call) in enumerate(zip(context.messages, context.calls, strict=True)):
        if not call or not (reason := _hold(call, message)):
            continue
        if _presents_plan(call):
            while drafts:  # It has the whole plan, so the writes that led to it add nothing.
                newest.pop(drafts.pop(), None)
        elif reason is Reason.PLAN and plain_name(call.name) in _WRITERS:
            drafts.append((call.text, message.text))
        newest[call.text, message.text] = index, reason
    return dict(newest.values())


def _presents_plan(call: Part) -> bool:
    return plain_name(call.name) == "exitplanmode" and bool(arguments(call).get("plan"))


def _hold(call: Part, result: Message) -> Reason | None:
    name = plain_name(call.name)
    if result.error and _USER_FEEDBACK.search(result.text, 0, 1000):
        return Reason.ANSWER  # The user turned the call down, and said what to do instead.
    if name in _BY_TOOL:
        return _BY_TOOL[name]
    if ".md" not in call.text and ".MD" not in call.text:
        return None
    paths = "\n".join(_COMMITTING.sub("", each) for each in targets(call)).replace("\\", "/")
    # Writing a plan or a memory counts too, since its text is then in the call's arguments alone.
    if _PLAN_FILE.search(paths):
        return Reason.PLAN
    if _MEMORY_FILE.search(paths):
        return Reason.MEMORY
    return Reason.SKILL if name not in _WRITERS and _INSTRUCTIONS.search(paths) else None
