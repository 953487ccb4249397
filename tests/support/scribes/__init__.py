"""Writing a story down in each host's format, with no host running. What they write is sized and shaped like
the real thing, second copies of tool output included, and tests/real shows that the hosts resume it.
"""

from tests.support.scribes.claude import ClaudeScribe
from tests.support.scribes.dsh import DshScribe
from tests.support.scribes.pi import PiScribe
from tests.support.scribes.rollout import CodexScribe

SCRIBES = {scribe.name: scribe for scribe in (DshScribe, ClaudeScribe, CodexScribe, PiScribe)}

__all__ = ["SCRIBES", "ClaudeScribe", "CodexScribe", "DshScribe", "PiScribe"]
