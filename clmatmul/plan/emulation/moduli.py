"""The constants for working with whole numbers by their remainders."""

import math

# No two share a factor, so the remainders tell a number apart from all others up to their product.
MODULI = (256, 255, 253, 251, 247, 241, 239, 233, 229, 227, 223, 217, 211, 199, 197, 193)
PRODUCT = math.prod(MODULI)
# No dot product of two lines this long reaches half of PRODUCT, with room for rounding.
LONGEST_LINE = 0.98 * math.sqrt(PRODUCT / 2)


def balanced(number: int, modulus: int) -> int:
    """The remainder that is nearest to zero."""
    return (number + modulus // 2) % modulus - modulus // 2


def unit(modulus: int) -> int:
    """The number whose remainder is 1 for this modulus, and 0 for all the others."""
    others = PRODUCT // modulus
    return others * pow(others, -1, modulus)
