"""Verifies and times a list of problems."""
