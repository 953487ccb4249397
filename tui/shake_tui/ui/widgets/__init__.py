"""Widgets take data and post messages. None of them decides what a shake removes."""
