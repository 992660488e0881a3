"""Tracking through whole videos: one, or a batch."""
