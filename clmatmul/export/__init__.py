"""Python scripts that run a kernel without clmatmul, for the user to read and to keep."""
