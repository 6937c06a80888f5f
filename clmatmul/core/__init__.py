"""Types, problems, devices and rows, as plain data."""
