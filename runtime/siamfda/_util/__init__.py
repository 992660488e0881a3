"""Plumbing that knows nothing of tracking."""
