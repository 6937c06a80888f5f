"""Files, and what is remembered between runs."""
