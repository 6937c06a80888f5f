"""Runs a user's kernel where it can do no harm, and looks for its faults."""
