"""Attempts at a problem, the choice among them, and the run that drives them."""
