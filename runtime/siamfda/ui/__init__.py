"""The window, and what the user does in it."""
