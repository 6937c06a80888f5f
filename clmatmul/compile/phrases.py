"""What templates use to write C as a person would, for the one configuration at hand."""

from collections.abc import Callable, Iterable, Iterator


def c_for(
    write: Callable[[str], None], index: str, stop: str, trips: int,
    step: str = "", unroll: str | None = "",
) -> Iterator[str | int]:  # fmt: skip
    """`% for i in c_for("i", "COUNT", count):` puts its body in a C loop, if it needs one.

    It yields once: the index's name, or 0 where there is one trip. `write` is already given.
    `unroll` is what follows `#pragma unroll`, or None to leave that to the compiler.
    """
    if trips == 1:
        yield 0
        return
    advance = f"{index} += {step}" if step else f"{index}++"
    write("" if unroll is None else f"#pragma unroll {unroll}\n")
    write(f"for (int {index} = 0; {index} < {stop}; {advance}) {{\n")
    yield index
    write("}\n")


def times(*factors: str | int) -> str:
    """Their product, with no factor of 1."""
    return "0" if 0 in factors else " * ".join(str(each) for each in factors if each != 1) or "1"


def plus(*factors: str | int) -> str:
    """Adds their product to what stands before it, unless that is 0."""
    return "" if 0 in factors else f" + {times(*factors)}"


def in_rows(items: Iterable[object], length: int, between: str = ",\n") -> str:
    """A list with commas, and `length` items on a line."""
    words = [str(each) for each in items]
    return between.join(", ".join(words[i : i + length]) for i in range(0, len(words), length))
