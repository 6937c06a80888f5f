"""The constants for working with whole numbers by their remainders."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Moduli:
    """No two share a factor, so remainders tell a number from all others up to their product."""

    values: tuple[int, ...]
    is_complex: bool = False

    @property
    def product(self) -> int:
        return math.prod(self.values)

    @property
    def longest_line(self) -> float:
        """No dot product of two lines this long reaches half the product, even once rounded."""
        return 0.98 * math.sqrt(self.product / 2)

    @property
    def of_planes(self) -> tuple[int, ...]:
        """The modulus of each narrow product."""
        return tuple(each for each in self.values for _ in range(1 + self.is_complex))

    def unit(self, modulus: int) -> int:
        """The number whose remainder is 1 for this modulus, and 0 for all the others."""
        others = self.product // modulus
        return others * pow(others, -1, modulus)


REAL = Moduli((256, 255, 253, 251, 247, 241, 239, 233, 229, 227, 223, 217, 211, 199, 197, 193))
# Each of these has a whole number whose square leaves the remainder -1. That number can stand for
# i, as can its negative. Two real products then give re + i im and re - i im, and so both parts.
COMPLEX = Moduli(
    (241, 233, 229, 221, 205, 197, 193, 181, 173, 157, 149, 137, 113, 109, 101, 97, 89), True
)


def balanced(number: int, modulus: int) -> int:
    """The remainder that is nearest to zero."""
    return (number + modulus // 2) % modulus - modulus // 2


def imaginary_unit(modulus: int) -> int:
    return next(each for each in range(modulus) if (each * each + 1) % modulus == 0)
