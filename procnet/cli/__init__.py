"""The command: arguments in, views out. Each subcommand is the module of its name."""
