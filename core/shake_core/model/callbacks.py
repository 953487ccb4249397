"""The functions that a caller hands to slow work."""

from collections.abc import Callable, Sequence

Progress = Callable[[float], None]
"""Told the share done so far. It may raise to abandon the work."""

Count = Callable[[Sequence[str]], list[int]]
"""Gives the `o200k_base` tokens of each text."""
