"""Backends run a plan's two graphs, and do nothing else."""
