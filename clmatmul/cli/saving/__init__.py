"""Saves a command's results, however it ends and without losing a user's file."""
