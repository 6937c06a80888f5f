"""Parsers of the values that flags take: names, lists, numbers, sizes and parameters."""

import math
import re
from argparse import ArgumentTypeError, _ActionsContainer
from collections.abc import Callable, Collection, Iterable, Iterator
from fractions import Fraction
from typing import TypeVar

from clmatmul.bench.problems.shapes import MAX_SIZES
from clmatmul.core.errors import Error
from clmatmul.core.problem import MAX_EXTENT, Size

T = TypeVar("T")
SIZE_FORMS = "N, MxNxK, start:stop:step or start:stop:x1.25"
Values = tuple[int | str, ...]
MAX_COMBINATIONS = 10_000


def unique(items: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(items))


def comma_list(text: str, spelt: Callable[[str], str] = str.lower) -> tuple[str, ...]:
    """The items without blanks or repeats."""
    items = unique(filter(None, (spelt(item.strip()) for item in text.split(","))))
    if not items:
        raise ArgumentTypeError("expected at least one value")
    return items


def one_of(choices: Collection[str]) -> Callable[[str], str]:
    def parse(text: str) -> str:
        for choice in choices:
            if choice.lower() == text.strip().lower():
                return choice
        raise ArgumentTypeError(f"{text!r} is not one of {', '.join(choices)}")

    return parse


def add_choice(flags: _ActionsContainer, flag: str, choices: Collection[str]) -> None:
    """The first is the default."""
    words = f"one of {', '.join(choices)} (default: %(default)s)"
    flags.add_argument(flag, type=one_of(choices), default=next(iter(choices)), help=words)


def list_of(choices: Collection[str]) -> Callable[[str], tuple[str, ...]]:
    return lambda text: tuple(map(one_of(choices), comma_list(text)))


def extent(text: str) -> int:
    """A size or a count, which kernels take as a 32-bit integer."""
    if not re.fullmatch(r"\s*[0-9]{1,20}\s*", text) or not 1 <= int(text) <= MAX_EXTENT:
        raise ArgumentTypeError(f"{text.strip()!r} is not a whole number from 1 to {MAX_EXTENT}")
    return int(text)


def scalar(text: str) -> float:
    value = _number(text)
    if not math.isfinite(value):
        raise ArgumentTypeError(f"{text!r} is not a finite number")
    return value


def number_in(low: float, high: float, words: str, unit: str = "") -> Callable[[str], float]:
    """`words` say what it must be, with a place for each end. The `unit` may follow the number."""

    def parse(text: str) -> float:
        if not low <= (value := scalar(text.strip().removesuffix(unit))) <= high:
            raise ArgumentTypeError(f"{text!r} is not {words.format(low, high)}")
        return value

    return parse


def time_limit(text: str) -> float:
    """In seconds; 0 and inf both mean no limit."""
    seconds = _number(text)
    if math.isnan(seconds) or seconds < 0:
        raise ArgumentTypeError(f"{text!r} is not a time in seconds, or 0 or inf for no limit")
    return seconds or math.inf


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a number") from None


def file_for(read: Callable[[str], T]) -> Callable[[str], T]:
    """argparse would put "invalid value" in the place of the cause."""

    def parse(path: str) -> T:
        try:
            return read(path)
        except (ValueError, Error) as error:
            raise ArgumentTypeError(str(error)) from None

    return parse


def parse_sizes(text: str) -> tuple[Size, ...]:
    """`--size`: a comma list of any of the `SIZE_FORMS`."""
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
            raise ArgumentTypeError(f"{item!r} is not {SIZE_FORMS}")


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


def parse_override(text: str) -> tuple[str, Values]:
    """`--set NAME=V[,V...]`. The case is kept, for macros."""
    name, _, values = (part.strip() for part in text.partition("="))
    if not name or not values or "=" in values:
        raise ArgumentTypeError(f"{text!r} is not NAME=V[,V...]; give each name its own --set")
    return name, unique(map(_integer_or_word, comma_list(values, str)))


def merge_overrides(overrides: Iterable[tuple[str, Values]]) -> dict[str, Values]:
    """In lower case, for the strategies, which check the names and values."""
    return merge_settings(
        (name.lower(), tuple(each.lower() if isinstance(each, str) else each for each in values))
        for name, values in overrides
    )


def merge_settings(settings: Iterable[tuple[str, Values]]) -> dict[str, Values]:
    """A name that is set twice takes the values of both."""
    merged: dict[str, Values] = {}
    for name, values in settings:
        merged[name] = unique(merged.get(name, ()) + values)
    if math.prod(map(len, merged.values())) > MAX_COMBINATIONS:
        raise ValueError(f"--set asks for more than {MAX_COMBINATIONS} combinations")
    return merged


def _integer_or_word(value: str) -> int | str:
    return int(value) if re.fullmatch(r"[+-]?[0-9]{1,20}", value) else value
