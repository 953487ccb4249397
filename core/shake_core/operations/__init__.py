"""One session's writing side: schedule, cancel, apply, undo and resume."""
