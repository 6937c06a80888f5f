"""Lists of problems: the named suites, and a user's own, as other programs write them."""
