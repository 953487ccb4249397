"""Screens own the workers, and wire widgets to the core."""
