"""The `monitor` command."""

COMMANDS = ()
