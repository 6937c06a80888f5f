"""`matmul` and its two kinds of array."""
