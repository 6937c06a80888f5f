"""A module for each command, with a one-line docstring, `add_flags(parser)` and `run(flags)`."""
