"""All that `--strategy` can name."""

from clmatmul.plan.emulation import Emulated
from clmatmul.strategies import NATIVE
from clmatmul.strategies.base import Strategy

Method = Strategy | Emulated
NAMED: dict[str, type[Method]] = {**NATIVE, Emulated.name: Emulated}
