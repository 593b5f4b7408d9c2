"""The `score` command."""

COMMANDS = ()
