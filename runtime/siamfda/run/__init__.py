"""fda-run: tracking files and streams, one or many."""
