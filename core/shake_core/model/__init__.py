"""The values that every layer passes around. Nothing here does I/O."""
