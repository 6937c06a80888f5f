"""The grammar of `--size`: N, MxNxK, start:stop:step and start:stop:xFACTOR, in a comma list."""

import re
from argparse import ArgumentTypeError
from collections.abc import Callable, Iterator
from fractions import Fraction

from clmatmul.cli.values import comma_list, extent
from clmatmul.suites import Size

FORMS = "N, MxNxK, start:stop:step or start:stop:x1.25"
MAX_SIZES = 10_000


def parse_sizes(text: str) -> tuple[Size, ...]:
    if grouped := re.search(r"[0-9]+,0[0-9]{2}(?![0-9])", text):  # 4,096 would run 4 and 96
        raise ArgumentTypeError(f"commas separate sizes: write {grouped[0]!r} without one")
    sizes: dict[Size, None] = {}
    for item in comma_list(text):
        for size in _expand(item):
            sizes[size] = None
            if len(sizes) > MAX_SIZES:
                raise ArgumentTypeError(f"more than {MAX_SIZES} sizes")
    return tuple(sizes)


def _expand(item: str) -> Iterator[Size]:
    match item.split(":"), item.split("x"):
        case [start, stop, step], _:
            yield from ((n, n, n) for n in _sweep(extent(start), extent(stop), step.strip()))
        case [_], [m, n, k]:
            yield extent(m), extent(n), extent(k)
        case [_], [n]:
            yield extent(n), extent(n), extent(n)
        case _:
            raise ArgumentTypeError(f"{item!r} is not {FORMS}")


def _sweep(start: int, stop: int, step: str) -> Iterator[int]:
    if start > stop:
        raise ArgumentTypeError(f"the range {start}:{stop} starts after its stop")
    advance = _successor(step)
    if advance(start) <= start:  # a step that moves the smallest size moves all the others
        raise ArgumentTypeError(f"a step of {step} cannot advance from {start}")
    size = start
    while size <= stop:
        yield size
        size = advance(size)


def _successor(step: str) -> Callable[[int], int]:
    if re.fullmatch(r"[0-9]{1,20}", step):
        return lambda size: size + int(step)
    if re.fullmatch(r"x *[0-9]{1,20}(\.[0-9]{1,20})?", step):
        factor = Fraction(step[1:])  # in floating point, 100 x 1.15 would truncate to 114
        return lambda size: int(size * factor)
    raise ArgumentTypeError(f"the step {step!r} is neither a count nor a factor such as x1.25")
