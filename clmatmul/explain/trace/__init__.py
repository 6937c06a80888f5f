"""Runs the address arithmetic of a kernel's PTX for a whole launch, with no device."""
