"""`python -m clmatmul.bench` is `clmatmul bench`."""

import sys

from clmatmul.cli import main

if __name__ == "__main__":
    sys.argv.insert(1, "bench")
    sys.exit(main())
