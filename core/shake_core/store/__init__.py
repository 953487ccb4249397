"""What shake keeps outside the logs. All of it is private to the user."""
