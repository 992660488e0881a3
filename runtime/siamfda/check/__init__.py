"""fda-check: which backends work on this machine, and whether they give the right answers."""
