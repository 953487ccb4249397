"""Timings and savings. Nothing here is a test: run `python -m tests.benchmark`."""
