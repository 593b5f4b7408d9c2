"""Defaults that the command line shows, kept where reading them imports nothing."""

DEFAULT_MAX_OFFSET_S = 2.0
