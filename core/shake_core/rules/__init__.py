"""What a shake removes: pure functions over a context, which name no host."""
