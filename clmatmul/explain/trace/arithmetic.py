"""What PTX's instructions compute. A result may hold more bits than its register."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from clmatmul.explain.trace.ptx import Operation, bits_of
from clmatmul.explain.trace.values import (
    GROUPS,
    Array,
    Value,
    elementwise,
    require_even,
)

_PLAIN: dict[str, Callable[..., Value]] = {
    "mov": lambda x: x,
    "cvt": lambda x: x,
    "cvta": lambda x: x,
    "add": operator.add,
    "sub": operator.sub,
    "neg": lambda x: x * Value(-1),
    "not": lambda x: Value(-1) - x,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "min": lambda x, y: select(x, y, compare("le", x, y)),
    "max": lambda x, y: select(x, y, compare("ge", x, y)),
    "abs": lambda x: select(x, x * Value(-1), compare("ge", x, Value(0))),
}
_RELATIONS = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge", "equ": "eq", "neu": "ne"}
_FLOATS = {"f32": "f", "f64": "d"}
_EXACT: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("cvt", "cvt.rn"), np.positive),
    **dict.fromkeys(("mul", "mul.rn"), np.multiply),
    "div.rn": np.divide,
    "cvt.rpi": np.ceil,
    "cvt.rmi": np.floor,
    "cvt.rzi": np.trunc,
}


class Unknowable(Exception):
    """The message says what the result depends on."""


def as_type(value: Value, name: str) -> Value:
    """The number that a register's bits stand for. Untyped bits count as signed."""
    size = 1 << bits_of(name)
    lowest = 0 if name[0] in "upf" else -size // 2
    low, high = value.bounds
    if lowest <= low and high < lowest + size:
        return value
    return (value + Value(-lowest)) % size + Value(lowest)


def compare(relation: str, x: Value, y: Value) -> Value:
    """Groups whose work-items answer differently are traced apart, to keep sums separable."""
    holds, difference = getattr(operator, relation), x - y
    low, high = difference.bounds
    if len({holds(each, 0) for each in (low, min(max(low, 0), high), high)}) == 1:
        return Value(int(holds(low, 0)))
    difference.part_at(0)
    truth = holds(difference.dense(), 0).astype(bool)
    require_even(truth, GROUPS if truth.shape[-1] > 1 else ())
    return Value.of(truth)


def select(x: Value, y: Value, condition: Value) -> Value:
    return y + (x - y) * condition if condition.terms else x if condition.first else y


def compute(operation: Operation, values: list[Value]) -> list[Value]:
    """A value for each of its results."""
    name, modifiers, kind = operation.name, operation.modifiers, (operation.types or ["b32"])[-1]
    bits = bits_of(kind)
    if name == "selp":
        return [select(values[0], values[1], as_type(values[2], "pred"))]
    if name == "mov":
        return _moved(values, bits, len(operation.results))
    if name == "setp":
        truth = _tested(_RELATIONS.get(modifiers[0], modifiers[0]), values[0], values[1], kind)
        both = truth, Value(1) - truth
        return [_PLAIN[modifiers[1]](each, values[2]) for each in both] if values[2:] else [*both]
    if any(each[0] not in "usbp" or "f" in each for each in operation.types):
        return [_floating(operation, values)]
    if {"cc", "sat", "relu"} & {*modifiers} or "x" in kind:
        raise Unknowable(f"the instruction {operation.opcode}")
    narrows = name == "cvt" and bits_of(operation.types[0]) <= bits
    if name in ("add", "sub", "neg", "shl", "cvta") or "lo" in modifiers or narrows:
        kind = kind.replace("u", "s")  # the same bits, and a small negative number stays small
    x, *others = (as_type(each, kind) for each in values) if values else (Value(0),)
    if name == "cvt":
        return [x if bits_of(operation.types[0]) >= 32 else as_type(x, operation.types[0])]
    if name in _PLAIN:
        return [_PLAIN[name](x, *others)]
    if name in ("mul", "mad") or (name in ("mul24", "mad24") and "lo" in modifiers):
        x, y = (as_type(each, f"{kind[0]}24") if "24" in name else each for each in (x, others[0]))
        return [sum(values[2:], _product(x, y, bits if "hi" in modifiers else 0))]
    if name in ("div", "rem"):
        quotient = _quotient(x, others[0])
        return [quotient if name == "div" else x - quotient * others[0]]
    return [_shifted(operation, x, values, bits)]


def _moved(values: list[Value], bits: int, results: int) -> list[Value]:
    """It can also join registers, or split one."""
    if len(values) > 1:
        part = bits // len(values)
        parts = (each % 2**part * Value(2 ** (part * i)) for i, each in enumerate(values))
        return [sum(parts, Value(0))]
    return (
        [divmod(values[0], 2 ** (bits // results * i))[0] for i in range(results)]
        if results > 1
        else values
    )


def _tested(relation: str, x: Value, y: Value, kind: str) -> Value:
    x, y = as_type(x, kind), as_type(y, kind)
    if kind[0] in "usb" and "f" not in kind:
        return compare(relation, x, y)
    if kind not in _FLOATS or not (holds := getattr(operator, relation.rstrip("u"), None)):
        raise Unknowable("a floating-point number")
    return elementwise(lambda a, b: holds(_from_bits(a, kind), _from_bits(b, kind)), x, y)


def _from_bits(bits: Array, kind: str) -> Array:
    return bits.astype(f"u{bits_of(kind) // 8}").view(_FLOATS[kind]) if kind in _FLOATS else bits


def _floating(operation: Operation, values: list[Value]) -> Value:
    """Only what is exact, and enough for a bound such as ceil(k / 16.0f)."""
    result, kind = operation.types[0], operation.types[-1]
    how = ".".join(each for each in operation.opcode.split(".") if each not in operation.types)
    is_known = all(each in _FLOATS or each[0] in "us" for each in operation.types)
    if not (is_known and how in _EXACT):
        raise Unknowable("a floating-point number")

    def bits(*arrays: Array) -> Array:
        with np.errstate(all="ignore"):
            numbers: Array = _EXACT[how](*(_from_bits(each, kind) for each in arrays))
        if not np.isfinite(numbers).all():
            raise Unknowable("a floating-point number")
        if result not in _FLOATS:
            return numbers.astype(np.int64)
        return numbers.astype(_FLOATS[result]).view(f"i{bits_of(result) // 8}")

    return elementwise(bits, *(as_type(each, kind) for each in values))


def _product(x: Value, y: Value, shift: int) -> Value:
    if shift and max(map(abs, x.bounds)) * max(map(abs, y.bounds)) >> 62:
        return elementwise(lambda a, b: a.astype(object) * b >> shift, x, y)
    return divmod(x * y, 2**shift)[0] if shift else x * y


def _quotient(x: Value, y: Value) -> Value:
    """It rounds towards zero. A work-item that does not run may hold a divisor of 0."""
    if not y.terms and y.first > 0 and x.bounds[0] >= 0:
        return divmod(x, y.first)[0]
    return elementwise(lambda a, b: abs(a) // np.maximum(abs(b), 1) * np.sign(a * b), x, y)


def _shifted(operation: Operation, x: Value, values: list[Value], bits: int) -> Value:
    name, kind = operation.name, operation.types[-1] if operation.types else ""
    amounts = [as_type(each, "u32") for each in values[1:]]
    if name in ("shl", "shr"):
        x = as_type(x, kind.replace("b", "u")) if name == "shr" else x
        if not amounts[0].terms:
            step = 2 ** min(amounts[0].first, bits)
            return x * Value(step) if name == "shl" else divmod(x, step)[0]
        shift = operator.lshift if name == "shl" else operator.rshift
        return elementwise(lambda a, by: shift(a.astype(object), by.clip(0, bits)), x, amounts[0])
    if name in ("bfe", "bfi") and not any(each.terms for each in amounts[-2:]):
        start, length = (each.first % 256 for each in amounts[-2:])
        if name == "bfe":
            return as_type(divmod(x, 2**start)[0], f"{kind[0]}{length}") if length else Value(0)
        return (
            values[1]
            + (x % 2**length) * Value(2**start)
            - (values[1] & Value(2**length - 1 << start))
        )
    if name == "prmt" and operation.modifiers == ["b32"]:
        return elementwise(_permuted, as_type(x, "u32"), *amounts)
    if name == "shf":
        return elementwise(_funnel(operation), as_type(x, "u32"), *amounts)
    raise Unknowable(f"the instruction {operation.opcode}")


def _permuted(low: Array, high: Array, picks: Array) -> Any:
    def byte(pick: Array) -> Array:
        chosen = np.where(pick & 4, high, low) >> 8 * (pick & 3) & 255
        return np.where(pick & 8, (chosen >> 7) * 255, chosen)

    return sum(byte(picks >> 4 * i) << 8 * i for i in range(4))


def _funnel(operation: Operation) -> Callable[..., Array]:
    def shifted(low: Array, high: Array, by: Array) -> Any:
        by = by % 32 if "wrap" in operation.modifiers else by.clip(0, 32)
        by = 32 - by if "l" in operation.modifiers else by
        return (low >> by | high << 32 - by) % 2**32

    return shifted
