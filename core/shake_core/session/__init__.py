"""One session's reading side: finding it, reading back, searching and replaying."""
