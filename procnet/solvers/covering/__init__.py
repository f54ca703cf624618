"""Exact sums where a few long clauses are all that ties many small parts together."""
