"""From a strategy's name, which may be `auto`, to a configuration that works on a live device."""

import functools
import threading
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import pyopencl as cl

from clmatmul.auto import rule
from clmatmul.auto import tuned as tuning_lookup
from clmatmul.auto.emulation import worth_emulating
from clmatmul.auto.named import starting_params
from clmatmul.auto.ranking import guesses, ranked
from clmatmul.auto.weights import decoders
from clmatmul.core.description import Description
from clmatmul.core.errors import BrokenConstraint, Error, Unsuitable
from clmatmul.core.precisions import Precision
from clmatmul.core.records import AUTO
from clmatmul.core.vendor import vendor_of
from clmatmul.core.views import Product
from clmatmul.plan.emulation import Emulated
from clmatmul.plan.methods import NAMED, Method
from clmatmul.plan.plans import plan_product, planner_of
from clmatmul.runtime import selfcheck
from clmatmul.runtime.session import Session
from clmatmul.store.tunings import SEARCHED, Tuning, TuningStore
from clmatmul.strategies.base import Overrides, Strategy
from clmatmul.strategies.decode_tensor import MatrixDecoder
from clmatmul.strategies.tensor import Tensor, TensorKernel

AnyMethod = TypeVar("AnyMethod", bound=Method)

# By store. Each is read once for a queue.
_tunings: WeakKeyDictionary[Session, dict[str, list[Tuning]]] = WeakKeyDictionary()
_warned: set[object] = set()  # each device, with how it has fallen back
_warned_lock = threading.Lock()


class FallbackWarning(UserWarning):
    """A kernel does not work on this device and driver, so a slower one is used."""


def choose(
    session: Session,
    name: str,
    precision: Precision,
    product: Product,
    overrides: Overrides,
    ignored: Collection[str] = (),
    allow_emulation: bool = False,
    build: Callable[[Method], object] | None = None,
) -> Method:
    """`build` tries a candidate that the driver may refuse, for a caller who keeps the result.

    `ignored` names stores of winners to do without: AUTO for the user's own, and SEARCHED.
    """
    if name != AUTO:
        start = starting_params(name, session.device, precision, product, overrides)
        named = NAMED[name].configure(session.device, precision, {**start, **overrides})
        if not (overrides or SEARCHED in ignored):
            named = next(winners(session, SEARCHED, name, precision, product), named)
        return _with_native(session, sound(session, named, overrides), product, ignored)
    build = build or (lambda method: session.build(plan_product(method, product)))
    may_emulate = allow_emulation and not overrides
    if may_emulate and (found := _emulated(session, precision, product, ignored, build)):
        return found
    may_refuse = session.device.kind == "gpu" and not vendor_of(session.device).fits_work_groups
    for preferred in _preferences(session, precision, product, overrides, ignored):
        try:
            strategy = sound(session, preferred, overrides)
            if strategy is not preferred and not overrides:  # its blocks need their own split
                strategy = guesses(strategy, product)[0].strategy
            if strategy.uses_matrix_cores or may_refuse:  # the check did not build this very kernel
                build(strategy)
        except Error as error:
            _warn_once(session.device, error)
        else:
            return strategy
    # There is none, and this says why.
    return rule.usual_family(session.device).configure(
        session.device, precision.unrounded, overrides
    )


def _emulated(
    session: Session,
    precision: Precision,
    product: Product,
    ignored: Collection[str],
    build: Callable[[Method], object],
) -> Method | None:
    if not (preferred := worth_emulating(session.device, precision, product)):
        return None
    try:
        strategy = _with_native(session, sound(session, preferred, {}), product, ignored)
        build(strategy)
    except Error as error:
        _warn_once(session.device, error, "auto does without emulation")
        return None
    return strategy


def _with_native(
    session: Session, method: Method, product: Product, ignored: Collection[str]
) -> Method:
    """An emulated product falls back on the kernel that `auto` would take."""
    if not isinstance(method, Emulated):
        return method
    native = choose(session, AUTO, method.precision, product, {}, {AUTO, *ignored})
    assert isinstance(native, Strategy)
    return replace(method, native=native)


def sound(session: Session, method: AnyMethod, overrides: Overrides) -> AnyMethod:
    """The method or, if the driver refuses its size, a smaller one with the same `overrides`.

    Raises `Error` unless its instructions have passed their check on this device.
    """
    live = session.programs.device
    if not (fault := instruction_fault(live, method)):
        return method
    for trial in _trials(planner_of(method).kernel)[1:]:
        kernel = replace(trial, **overrides)  # type: ignore[arg-type]
        smaller = _with_kernel(method, kernel)
        if not (kernel.broken_constraint() or instruction_fault(live, smaller)):
            _warn_once(session.device, Error(fault), f"{method.name} uses a smaller block")
            return smaller
    kernel = planner_of(method).kernel
    was_refused = not isinstance(fault, selfcheck.Malfunction)
    if was_refused and isinstance(kernel, TensorKernel) and kernel.may_be_refused:
        raise Unsuitable(fault)
    raise Error(fault)


def instruction_fault(live: cl.Device, method: Method) -> str | None:
    if not isinstance(kernel := planner_of(method).kernel, TensorKernel | MatrixDecoder):
        return None
    usual, *smaller = _trials(kernel)
    if not (fault := selfcheck.fault(live, _with_kernel(method, usual))):
        return None
    last: str | None = fault
    for trial in smaller:
        # A smaller kernel vouches only for those no larger, and only after a refusal.
        if isinstance(last, selfcheck.Malfunction) or trial.local_bytes < kernel.local_bytes:
            break
        if not (last := selfcheck.fault(live, _with_kernel(method, trial))):
            return None
    name = kernel.params.get("instruction", kernel.name)
    return type(fault)(f"{name} failed its self-check in {kernel.precision}: {fault}")


def _with_kernel(method: AnyMethod, kernel: Any) -> AnyMethod:
    return replace(method, kernel=kernel) if isinstance(method, Emulated) else kernel


@functools.lru_cache
def _trials(kernel: Strategy) -> list[Any]:
    """The usual configuration, then smaller ones for as long as the driver may refuse the size.

    NVIDIA's driver reports 48 KiB of local memory and need not allow more, nor quite all of that.
    """
    if isinstance(kernel, MatrixDecoder):  # `auto` has smaller ones that suit the product
        return [kernel.trial]
    device, precision = kernel.device, kernel.precision
    trials: list[Any] = [kernel.configure(device, precision)]
    shapes = list(kernel.candidates(device, precision))
    for params in (*shapes, {**shapes[-1], "stages": 2}):
        with suppress(BrokenConstraint):
            each: Any = kernel.configure(device, precision, params)
            if each.local_bytes < trials[-1].local_bytes >= device.local_bytes:
                trials.append(each)
    return trials


def tuned(
    live: cl.Device,
    device: Description,
    stored: Sequence[Tuning],
    precision: Precision,
    product: Product,
    searched_for: str = "",
) -> Iterator[Strategy]:
    """The winners that suit the product. Those from another driver are verified first.

    `searched_for` is the strategy that is wanted, or `auto`, if they are the first search's.
    """
    if not stored:
        return
    for tuning, strategy in (
        tuning_lookup.searched(stored, device, precision, product, searched_for)
        if searched_for
        else tuning_lookup.suitable(stored, device, precision, product)
    ):
        if tuning.driver != device.driver and (fault := selfcheck.fault(live, strategy)):
            cause = f"what was tuned with driver {tuning.driver} fails with this one: {fault}"
            _warn_once(device, Error(cause))
        else:
            yield strategy


def winners(
    session: Session, store: str, name: str, precision: Precision, product: Product
) -> Iterator[Strategy]:
    """For the strategy `name`. `store` is that name for the user's own tuning, or SEARCHED."""
    known, live = _tunings.setdefault(session, {}), session.programs.device
    if store not in known:
        known[store] = TuningStore(session.device, tuned=store).read()
    return tuned(live, session.device, known[store], precision, product, name * (store == SEARCHED))


def _preferences(
    session: Session,
    precision: Precision,
    product: Product,
    overrides: Overrides,
    ignored: Collection[str],
) -> Iterator[Strategy]:
    device = session.device
    if not overrides:
        yield from decoders(device, precision, product)
        stores = (each for each in (AUTO, SEARCHED) if each not in ignored)
        for strategy in chain(*(winners(session, x, AUTO, precision, product) for x in stores)):
            try:
                session.build(plan_product(strategy, product))
            except Error as error:
                _warn_once(device, error)
            else:
                yield strategy
        yield from ranked(device, precision, product)
        return
    # A parameter that only a matrix-core kernel has is a request for that kernel.
    if (overrides.keys() - rule.usual_family(device).allowed()) & Tensor.allowed().keys():
        with suppress(Unsuitable):
            yield Tensor.configure(device, precision, overrides)


def _warn_once(
    device: Description, error: Error, remedy: str = "auto falls back to a slower kernel"
) -> None:
    with _warned_lock:
        is_first = (device, remedy) not in _warned
        _warned.add((device, remedy))
    if is_first:
        message = f"{device.name}: {error}; {remedy}"
        warnings.warn(message, FallbackWarning, stacklevel=2)
