"""Builds plans and runs them on a live device."""
