"""Measures a device's ceilings, and sets rows against them."""
