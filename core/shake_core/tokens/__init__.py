"""Counting tokens, the provider's meter, and prices."""
