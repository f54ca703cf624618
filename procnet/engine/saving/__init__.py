"""Keeping a run in a file, and its parts as plain records."""
