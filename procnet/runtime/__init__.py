"""Channels, the ledger, budgets and scheduling. Nothing here knows a probability table."""
