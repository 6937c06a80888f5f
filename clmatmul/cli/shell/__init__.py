"""How a command behaves in a shell: its arguments, streams, signals and exit status."""
