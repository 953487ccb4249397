"""Which models tie their thinking to the history before it."""

import re
from functools import lru_cache

_CLAUDE = re.compile(r"claude|anthropic|opus|sonnet|haiku", re.IGNORECASE)
_OTHERS = re.compile(
    r"deepseek|kimi|moonshot|glm|minimax|qwen|mimo|gpt|gemini|grok|llama|stral", re.IGNORECASE
)


@lru_cache(maxsize=64)
def binds_thinking(model: str, *, anthropic_api: bool) -> bool:
    """Claude models do. Behind Anthropic's API an unfamiliar name may well be a gateway's alias for one, and
    taking it for Claude is the mistake that leaves a session able to continue.
    """
    return bool(_CLAUDE.search(model)) or (anthropic_api and not _OTHERS.search(model))
