"""Exact answers: from a cached tape, in slices, in groups, or for many cases at once."""
