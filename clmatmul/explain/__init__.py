"""Says why a kernel is slow, line by line, from a trace of its addresses."""
