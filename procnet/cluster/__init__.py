"""Shards on Dask: disjoint sets of worlds are independent subproblems, whose bounds add."""
