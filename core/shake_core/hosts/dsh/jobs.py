"""Which tool results hold the handle of a job that is still running."""

from shake_core.model.records import Record, string


class Jobs:
    """DSH registers a job for every command, before the result of the call that started it."""

    def __init__(self) -> None:
        self._calls: dict[str, str] = {}
        """By job, the call whose result has yet to come."""
        self._results: dict[str, int] = {}
        """By job, the seq of that result."""

    def registered(self, job: Record) -> None:
        if call := job.get("toolCall"):
            self._calls[string(job["jobId"])] = string(call.get("rootCallId") or call["callId"])

    def settled(self, job: Record) -> None:
        self._calls.pop(job["jobId"], None)
        self._results.pop(job["jobId"], None)

    def answered(self, call_id: str, seq: int) -> None:
        for job in [job for job, call in self._calls.items() if call == call_id]:
            del self._calls[job]
            self._results[job] = seq

    def moved(self, old_seq: int, new_seq: int) -> None:
        self._results.update({job: new_seq for job, seq in self._results.items() if seq == old_seq})

    def holders(self) -> set[int]:
        return set(self._results.values())
