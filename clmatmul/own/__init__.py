"""Plain OpenCL files, called as their launch line says: the samples, and users' own kernels."""
