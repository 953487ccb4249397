"""Shaking a thread that Codex has open. docs/hosts/codex.md tells how the parts fit."""
