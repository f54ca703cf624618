"""What a user describes: variables, tables, networks and constraints. All immutable."""
