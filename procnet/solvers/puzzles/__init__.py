"""Puzzles and timetables: one option from each group, and no two options that conflict."""
