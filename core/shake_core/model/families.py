"""Telling a model's family and version from its name, and what that means for its thinking."""

import re
from enum import StrEnum
from functools import lru_cache

from msgspec import Struct

from shake_core.model.context import Binding


class Family(StrEnum):
    CLAUDE = "claude"
    GPT = "gpt"
    DEEPSEEK = "deepseek"
    OTHER = "other"
    UNKNOWN = "unknown"


class Model(Struct, frozen=True):
    family: Family
    line: str = ""
    """Such as `opus`."""
    version: tuple[int, int] | None = None


_CLAUDE = re.compile(r"claude|anthropic|opus|sonnet|haiku|fable")
_CLAUDE_LINE = re.compile(r"opus|sonnet|haiku|fable")
_OTHERS = re.compile(r"kimi|moonshot|glm|minimax|qwen|mimo|gpt-oss|gemini|gemma|grok|llama|stral")
# A date or a size that follows the version, as in `claude-opus-4-20250514`, has more digits.
_VERSION = r"[-_ .]?(\d{1,2})(?:[-._](\d{1,2}))?(?!\d)"
_CLAUDE_VERSION = re.compile(rf"(?:opus|sonnet|haiku|fable|claude){_VERSION}")
_GPT_VERSION = re.compile(r"gpt[-_ ]?(\d{1,2})(?:[-._](\d{1,2})(?!\d))?")

_CLAUDE_BINDS_FROM = (5, 1)
_GPT_BINDS_FROM = (6, 2)


@lru_cache(maxsize=64)
def identify(name: str) -> Model:
    """The name may have a gateway's prefix and a date or a tag after it."""
    name = name.lower()
    if "deepseek" in name:
        return Model(Family.DEEPSEEK)
    if _OTHERS.search(name):
        return Model(Family.OTHER)
    if "gpt" in name or "codex" in name:
        return Model(Family.GPT, version=_version(_GPT_VERSION.search(name)))
    if _CLAUDE.search(name):
        line = _CLAUDE_LINE.search(name)
        return Model(Family.CLAUDE, line[0] if line else "", _version(_CLAUDE_VERSION.search(name)))
    return Model(Family.UNKNOWN)


def binding_of(name: str, *, anthropic_api: bool) -> Binding:
    """A model of a binding family whose version is new or cannot be read counts as binding. So does an
    unfamiliar name behind Anthropic's API, which may be a gateway's alias for Claude: that is the mistake
    that leaves a session able to continue.
    """
    model = identify(name)
    if model.family is Family.CLAUDE or (model.family is Family.UNKNOWN and anthropic_api):
        return Binding.FREE if model.version and model.version < _CLAUDE_BINDS_FROM else Binding.REJECTED
    if model.family is Family.GPT:
        return Binding.FREE if model.version and model.version < _GPT_BINDS_FROM else Binding.DROPPED
    return Binding.FREE


def _version(found: re.Match[str] | None) -> tuple[int, int] | None:
    return (int(found[1]), int(found[2] or 0)) if found else None
