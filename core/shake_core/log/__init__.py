"""Reading and writing JSON Lines files."""
