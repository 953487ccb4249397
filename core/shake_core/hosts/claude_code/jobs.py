"""Which results hold the handle of a background shell, agent, monitor, workflow or timer that is running."""

import re

from shake_core.model.records import Record

_NOTIFICATION = re.compile(r"<task-notification>(.*?)<status>(?!running|pending)", re.DOTALL)
_TASK_ID = re.compile(r"<task-id>([^<]+)</task-id>")
_LAUNCHED = ("async_launched", "remote_launched")
_UNFINISHED = ("running", "pending")


class Jobs:
    def __init__(self) -> None:
        self._holders: dict[str, str] = {}
        """By the id of each running job, the row that gave the model its handle."""

    def holders(self) -> set[str]:
        return set(self._holders.values())

    def see_result(self, uuid: str, outcome: object) -> None:
        """`outcome` is the row's `toolUseResult`, the structured twin of what the model read."""
        if not isinstance(outcome, dict):
            return
        if started := _started(outcome):
            self._holders[str(started)] = uuid
        elif self._holders and (ended := _ended(outcome)):
            self._holders.pop(str(ended), None)

    def see_text(self, text: str) -> None:
        """Claude Code reports a job's end in a message of its own. A monitor's events have no status."""
        if not self._holders:
            return
        for notification in text.split("</task-notification>"):
            if head := _NOTIFICATION.search(notification):
                for job in _TASK_ID.findall(head[1]):
                    self._holders.pop(job, None)


def _started(outcome: Record) -> object:
    if outcome.get("status") in _LAUNCHED:
        return outcome.get("agentId") or outcome.get("taskId")
    if "humanSchedule" in outcome:  # On a resume, Claude Code sets its timers again from these results.
        return outcome.get("id")
    if "timeoutMs" in outcome:  # A monitor. The task list's tools have a `taskId` too.
        return outcome.get("taskId")
    return outcome.get("backgroundTaskId") or outcome.get("resumedAgentId")


def _ended(outcome: Record) -> object:
    if outcome.keys() <= {"id", "endedLoopWakeup"}:  # CronDelete.
        return outcome.get("id")
    if "message" in outcome:  # TaskStop, which used to be KillShell.
        return outcome.get("task_id") or outcome.get("shell_id")
    polled = outcome.get("task", outcome)  # TaskOutput, which used to be BashOutput.
    if isinstance(polled, dict) and polled.get("status", "running") not in _UNFINISHED:
        return polled.get("task_id") or polled.get("shellId")
    return None
