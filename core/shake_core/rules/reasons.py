"""Why a message is, or is not, a candidate."""

from enum import Enum


class Reason(Enum):
    """Each value is a sentence for the user."""

    TOOL_TEXT = "An old, large tool result."
    BLOCKS = "An old reply with large code or XML blocks; the prose stays."
    STEP = "An old step; it folds into a digest."

    SKILL = "It loads a skill or project instructions, which the model would not know to ask for again."
    PLAN = "It holds a plan, which the model would not know to ask for again."
    REPORT = "It is a subagent's report, which the model would not know to ask for again."
    ANSWER = "It is your answer to a question, which the model would not know to ask for again."

    WINDOW = "It is inside the protected window."
    USER = "User messages are never changed."
    SYSTEM = "System and developer messages are never changed."
    ERROR = "Error results are never changed."
    READ_BACK = "shake_read results are never changed."
    OWN = "shake wrote this record itself."
    SHAKEN = "Its text has already been removed."
    MIXED = "A reply that holds thinking, tool calls or images is left whole."
    PROSE = "It has no complete code or XML block that reaches assistantBlockMinTokens."
    SMALL = "Its text is below toolTextMinTokens."
    NO_GAIN = "What would replace it costs as much as it does."
    FIXED = "The host has altered this message, so it cannot be rewritten."
    KEPT_STEP = "Its step has an error, a shake_read result or something that is kept."
    CHOSEN = "You chose to keep it, and so its whole step stays."

    @property
    def is_hold(self) -> bool:
        """Whether a candidate with this reason starts unselected."""
        return self in (Reason.SKILL, Reason.PLAN, Reason.REPORT, Reason.ANSWER)
