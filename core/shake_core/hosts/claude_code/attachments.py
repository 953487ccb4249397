"""Where the text lies that Claude Code sends for an attachment row."""

from collections.abc import Iterator
from typing import Any

from shake_core.model.records import JsonPath, Record

REMINDERS = frozenset(
    (
        *("total_tokens_reminder", "token_usage", "output_token_usage", "budget_usd"),
        *("silent_turn_reminder", "task_reminder", "todo_reminder"),
    )
)
"""They come after a step, as often as after each, and speak only of that moment. So they leave with it."""

HOOK_REPORTS = frozenset(
    (
        *("hook_success", "hook_cancelled", "hook_non_blocking_error", "hook_error_during_execution"),
        *("hook_system_message", "hook_permission_decision"),
    )
)
"""Where these are not sent, they are only for the screen, and Claude Code keeps no state in them."""

_EACH = "*"
_BULK: dict[str, JsonPath] = {
    "agent_listing_delta": ("addedLines", _EACH),
    "deferred_tools_delta": ("addedLines", _EACH),
    "directory": ("content",),
    "edited_text_file": ("snippet",),
    "file": ("content", "file", "content"),
    "hook_additional_context": ("content", _EACH),
    "invoked_skills": ("skills", _EACH, "content"),
    "mcp_instructions_delta": ("addedBlocks", _EACH),
    "nested_memory": ("content", "content"),
    "plan_file_reference": ("planContent",),
    "queued_command": ("prompt",),
    "relevant_memories": ("memories", _EACH, "content"),
    "selected_lines_in_ide": ("content",),
    "skill_listing": ("content",),
}
"""For rows that older versions wrote without `rendered`. Claude Code puts a sentence or two around each."""


def contents_of(row: Record) -> Iterator[tuple[JsonPath, Any]]:
    """Each string or list of blocks that is sent, with its path in the row."""
    if "rendered" in row:
        yield from _follow(row, ("rendered", _EACH, "content"), ())
    elif pattern := _BULK.get(row["attachment"]["type"]):
        yield from _follow(row, ("attachment", *pattern), ())


def _follow(value: Any, pattern: JsonPath, path: JsonPath) -> Iterator[tuple[JsonPath, Any]]:
    if not pattern:
        if value and isinstance(value, str | list):
            yield path, value
    elif pattern[0] == _EACH and isinstance(value, list):
        for index, element in enumerate(value):
            yield from _follow(element, pattern[1:], (*path, index))
    elif isinstance(value, dict) and pattern[0] in value:
        yield from _follow(value[pattern[0]], pattern[1:], (*path, pattern[0]))
