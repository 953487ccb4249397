"""Numbers and sentences, for the screen and the commands."""
