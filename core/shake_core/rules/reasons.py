"""Why a message is, or is not, a candidate."""

from enum import Enum

from shake_core.model.language import tr_later


class Reason(Enum):
    """Each value is a sentence for the user, to be shown through `tr`."""

    TOOL_TEXT = tr_later("An old, large tool result.")
    BLOCKS = tr_later("An old reply with large code or XML blocks; the prose stays.")
    STEP = tr_later("An old step; it folds into a digest.")
    TRIM = tr_later("An old failure or read-back in a step that does not fold; its two ends stay.")
    PAST = tr_later("An earlier shake left it, and it is now old enough to go altogether.")
    TURN = tr_later("You chose to take this whole turn out.")
    PASTE = tr_later("You chose to take out what you pasted here.")

    SKILL = tr_later(
        "It loads a skill or project instructions, which the model would not know to ask for again."
    )
    PLAN = tr_later("It holds a plan, which the model would not know to ask for again.")
    MEMORY = tr_later("It holds the agent's memory, which the model would not know to ask for again.")
    REPORT = tr_later("It is a subagent's report, which the model would not know to ask for again.")
    ANSWER = tr_later("It is your answer to a question, which the model would not know to ask for again.")

    UNREAD = tr_later("The model has not replied since, so it has yet to read this.")
    TASKS = tr_later("It holds tasks or a goal that are still open.")
    JOB = tr_later("It holds the handle of a job that is still running.")
    TOOLS = tr_later("It loads tools, which the model would lose with it.")
    STATE = tr_later("The agent or an extension keeps its state here.")

    WINDOW = tr_later("It is inside the protected window.")
    USER = tr_later("Your own messages stay unless you choose otherwise.")
    SYSTEM = tr_later("System and developer messages are never changed.")
    ERROR = tr_later("A standard shake keeps error results.")
    READ_BACK = tr_later("A standard shake keeps what the model has read back.")
    OWN = tr_later("shake wrote this record itself.")
    SHAKEN = tr_later("Its text has already been removed.")
    MIXED = tr_later("A reply that holds thinking, tool calls or images is left whole.")
    PROSE = tr_later("It has no complete code or XML block that reaches assistantBlockMinTokens.")
    SMALL = tr_later("Its text is below toolTextMinTokens.")
    NO_GAIN = tr_later("What would replace it costs as much as it does.")
    FIXED = tr_later("The host has altered this message, so it cannot be rewritten.")
    BOUND = tr_later("Thinking follows it that the model would reject after an edit, and that cannot leave.")
    FINAL = tr_later("It is a recent or short answer, which stays as the agent gave it.")
    KEPT_STEP = tr_later("Its step has something that is kept.")
    CHOSEN = tr_later("You chose to keep it, and so its step does not fold.")

    @property
    def is_hold(self) -> bool:
        """Whether a candidate with this reason starts unselected."""
        return self in _HOLDS


_HOLDS = (Reason.SKILL, Reason.PLAN, Reason.MEMORY, Reason.REPORT, Reason.ANSWER)
