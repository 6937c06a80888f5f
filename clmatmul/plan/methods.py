"""All that `--strategy` can name."""

from clmatmul.plan.emulation import Emulated
from clmatmul.strategies import NATIVE

NAMED = NATIVE | {Emulated.name: Emulated}
