"""Tables of cases as CSV: a row for each case, and a column for each variable."""
