"""Fits the cost model's numbers in one of clmatmul/vendors/*/*.json to a device.

    python -m bench.calibrate measure clmatmul/vendors/nvidia/hopper.json timings.pickle
    python -m bench.calibrate fit clmatmul/vendors/nvidia/hopper.json timings.pickle  # needs SciPy

List the configurations in the file first. The fit weighs most those that are nearly the fastest.
The shapes are random, so that the model is not fitted to the bench's suites.
"""

import argparse
import json
import os
import pickle
import statistics
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from clmatmul.auto import costs, rule
from clmatmul.auto.candidates import variants
from clmatmul.auto.costs import CostModel, Machine, Speed, Work
from clmatmul.auto.ranking import guesses
from clmatmul.core.description import Description
from clmatmul.core.dtypes import as_bytes
from clmatmul.core.precisions import PRECISIONS, Precision
from clmatmul.core.problem import Problem
from clmatmul.core.views import Product, round_up
from clmatmul.devices.discovery import select_devices
from clmatmul.devices.queues import new_queue
from clmatmul.measure.stopwatch import Stopwatch
from clmatmul.measure.timer import timer_of
from clmatmul.plan.plans import Plan, plan_product
from clmatmul.runtime.session import Session
from clmatmul.runtime.worker import Worker
from clmatmul.store.files import write_atomically
from clmatmul.strategies import NATIVE
from clmatmul.strategies.base import Strategy
from clmatmul.strategies.costs import UNSUITED
from clmatmul.tune.jobs import precompile

MATRIX_BYTES = 2**29
MOST_FLOPS = {"float32": 2e11, "float64": 2e11, "tf32": 5e11}
MOST_NARROW_FLOPS = 1e12
BUILD_SECONDS = 120
PLAUSIBLE = 2.0  # times the best guess
SPLITS_TRIED = 3
FEWEST_TIMINGS = 4
FEW_CONFIGURATIONS = 40


class Timing(NamedTuple):
    entry: int  # of the file's configurations
    strategy: Strategy
    problem: Problem
    seconds: float = 0

    @property
    def product(self) -> Product:
        return self.problem.product

    @property
    def plan(self) -> Plan:
        return plan_product(self.strategy, self.product)


def random_problems(precision: Precision, count: int, shrink: int = 0) -> Iterator[Problem]:
    """Small and large, square, thin and shallow; odd, or multiples of 2, 4, 8 or 64.

    `shrink` is how many times to halve the longer sides.
    """
    random = np.random.default_rng(precision.inputs.size)
    ranges: list[list[tuple[float, float]]] = [
        [(7, 13), (7, 13), (6, 14)],
        [(10.5, 13), (10.5, 13), (10, 13)],
        [(2, 8), (10, 15), (9, 14)],
        [(0, 3), (10, 15), (9, 14)],
        [(5, 9), (5, 9), (8, 17)],
        [(6, 12), (6, 12), (7, 12.5)],
        [(8, 14), (7, 12.5), (3.5, 8)],
    ]
    most_flops = MOST_FLOPS.get(precision.name, MOST_NARROW_FLOPS) / 4**shrink
    while count:
        bits = [random.uniform(*each) for each in ranges[count % len(ranges)]]
        sides = [int(2 ** (each - shrink * (each > 7))) for each in bits]
        step = (1, 8, 64, 2, 4, 8, 1, 2, 64)[count % 9]
        m, n, k = (_rounded_up(side, step if side > step else 8) for side in sides)
        m, n = (n, m) if random.random() < 0.4 else (m, n)
        turned = min(m, n) < 8 and random.random() < 0.4
        problem = Problem(m, n, k, precision, trans=("NT" if m < n else "TN") if turned else "NN")
        largest = max(view.nbytes for view in problem.views)
        if problem.flops <= most_flops and largest <= MATRIX_BYTES:
            count -= 1
            yield problem


def random_stacks(precision: Precision, count: int, shrink: int = 0) -> Iterator[Problem]:
    """Of small matrices, and half of them square. There are fewer with `shrink`."""
    random = np.random.default_rng(precision.inputs.size)
    for index in range(count):
        sides = [round(2 ** random.uniform(0.5, 6)) for _ in "mnk"]
        m, n, k = sides if index % 2 else sides[:1] * 3
        elements = 2 ** random.uniform(14, 24 - 1.5 * shrink)
        yield Problem(m, n, k, precision, batch=int(elements / max(m * n, m * k, n * k)))


def random_dot_products(precision: Precision, count: int, shrink: int = 0) -> Iterator[Problem]:
    """Few rows and columns and a long K, with every transpose."""
    random = np.random.default_rng(precision.inputs.size)
    for index in range(count):
        m, n = (round(2 ** max(0, random.uniform(-1.5, 6))) for _ in "mn")
        elements = 2 ** random.uniform(16, 26 - shrink)
        trans = ("NN", "TN", "NT", "TT")[index % 4]
        yield Problem(m, n, int(elements / (m + n)), precision, trans=trans)


def _rounded_up(side: int, step: int) -> int:
    return side if side < 8 else side | 1 if step == 1 else round_up(side, step)


def worth_timing(strategies: list[tuple[int, Strategy]], problem: Problem) -> Iterator[Timing]:
    guessed = [(entry, guesses(strategy, problem.product)) for entry, strategy in strategies]
    best, seen = min(ways[0].clocks for _, ways in guessed), set()
    for entry, ways in guessed:
        # Only these kernels' speeds depend much on a transpose, and each costs a build.
        is_wanted = problem.trans == "NN" or ways[0].strategy.name in ("skinny", "dot")
        if is_wanted and (entry, ways[0].clocks) not in seen:  # a variant may change nothing here
            seen.add((entry, ways[0].clocks))
            for rank, (clocks, strategy) in enumerate(ways):
                is_likely = rank < SPLITS_TRIED or strategy.split_k == 1
                if is_likely and clocks < PLAUSIBLE * best:
                    yield Timing(entry, strategy, problem)


def _build_side_by_side(workers: list[Worker], timings: list[Timing]) -> None:
    """Into the driver's cache on disk, since a process builds one program at a time."""

    def share(index: int) -> None:
        for each in timings[index :: len(workers)]:
            workers[index].call(BUILD_SECONDS, precompile, each.strategy, each.problem)

    with ThreadPoolExecutor(len(workers)) as threads:
        list(threads.map(share, range(len(workers))))


def measure(file: Any, device: cl.Device, shapes: int, workers: list[Worker]) -> list[Timing]:
    queue = new_queue(device, profiling=True)
    session, stopwatch = Session.of(queue), Stopwatch(queue)
    memory = {x: cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, MATRIX_BYTES) for x in "abc"}

    def seconds(plan: Plan) -> float:
        executable = session.build(plan)

        def once() -> float:
            launches = stopwatch.run(
                lambda: list(session.launches(queue, executable, memory, 1, 0)),
                queue.flush,
                cold=True,
            )
            queue.finish()
            return timer_of(queue).seconds([event for _, event in launches])

        first = once()
        return min(first, once()) if first > 5e-4 else statistics.median([first, once(), once()])

    timings, shrink = [], 2 if session.device.kind == "cpu" else 0
    for precision in dict.fromkeys(
        PRECISIONS[entry["dtypes"][0]] for entry in file["configurations"]
    ):
        strategies = [
            (index, NATIVE[entry["strategy"]].configure(session.device, precision, params))
            for index, entry in enumerate(file["configurations"])
            if entry["dtypes"][0] == precision.name
            for params in variants(entry)
        ]
        # Each shape suits only a few of the configurations.
        count = max(shapes, shapes * len(strategies) // FEW_CONFIGURATIONS)
        problems = (
            *random_problems(precision, count, shrink),
            *random_stacks(precision, shapes // 3, shrink),
            *random_dot_products(precision, shapes // 2, shrink),
        )
        wanted = [timing for each in problems for timing in worth_timing(strategies, each)]
        plans = [each.plan for each in wanted]
        pairs = list(zip(wanted, plans, strict=True))
        sources = {launch.source: each for each, plan in pairs for launch in plan.launches}
        print(f"{precision}: {len(sources)} builds, {len(wanted)} timings", flush=True)
        _build_side_by_side(workers, list(dict.fromkeys(sources.values())))
        _fill(queue, memory, precision)
        timings += [each._replace(seconds=seconds(plan)) for each, plan in pairs]
    return timings


def _fill(queue: cl.CommandQueue, memory: dict[str, cl.Buffer], precision: Precision) -> None:
    """With random numbers: on zeros, matrix cores draw less power and run faster."""
    largest = 127 if precision.sums.is_integer else 1
    values = np.random.default_rng(0).uniform(-largest, largest, 2**22)
    block = as_bytes(values.astype(precision.inputs.numpy))
    for offset in range(0, MATRIX_BYTES, block.size):
        cl.enqueue_copy(queue, memory["a"], block, dst_offset=offset)
    cl.enqueue_copy(queue, memory["b"], memory["a"])


class Group(NamedTuple):
    """The timings of one configuration with one access pattern, as arrays."""

    work: Work
    clocks: Any
    weights: Any
    guess: Speed

    def errors(self, speed: Speed, machine: Machine) -> Any:
        return np.log(costs.clocks(self.work, speed, machine) / self.clocks)

    def faults(self, speed: Speed, machine: Machine) -> Any:
        """Too short a time counts double, since it gets a configuration picked."""
        errors = self.errors(speed, machine)
        return np.where(errors < 0, 2 * errors, errors) * self.weights


def _groups(timings: list[Timing], device: Description) -> dict[tuple[int, str], Group]:
    found = defaultdict(list)
    best = {each.problem: each.seconds for each in sorted(timings, key=lambda t: -t.seconds)}
    for each in timings:
        (split_k,), (access_pattern,), work = CostModel([each.strategy]).estimates(each.product)
        column = list(split_k).index(each.strategy.split_k)
        own = (array[..., 0, min(column, array.shape[-1] - 1)] for array in work)
        found[each.entry, access_pattern].append((each, tuple(own)))
    groups = {}
    for (entry, access_pattern), pairs in found.items():
        if len(pairs) >= FEWEST_TIMINGS and access_pattern != UNSUITED:
            work = Work(*(np.stack(x, -1) for x in zip(*(w for _, w in pairs), strict=True)))
            clocks = np.array([each.seconds for each, _ in pairs]) * device.clock_mhz * 1e6
            # What counts is to tell the fastest from its rivals. In long runs they are very close.
            nearness = np.array([best[each.problem] / each.seconds for each, _ in pairs])
            weights = np.clip(clocks / 1e5, 1, 16) ** 0.5 * nearness**3
            guess = rule.guessed_speed(pairs[0][0].strategy, access_pattern)
            groups[entry, access_pattern] = Group(work, clocks, weights, guess)
    return groups


def fit(file: Any, timings: list[Timing]) -> None:
    """By turns the speeds and the machine, since each speed touches few timings."""
    device = timings[0].strategy.device
    groups, machine = _groups(timings, device), rule.machine(device)
    for _ in range(6):
        speeds = {key: _fit_speed(group, machine) for key, group in groups.items()}
        machine = _fit_machine([(groups[key], speeds[key]) for key in groups], machine)
    errors = np.concatenate([groups[key].errors(speeds[key], machine) for key in groups])
    print(f"median error {np.median(abs(errors)):.1%} over {errors.size} timings")

    file["measured_on"] = f"{device.name}, driver {device.driver}"
    file["machine"] = dict(zip(Machine._fields, _rounded(machine), strict=True))
    for index, entry in enumerate(file["configurations"]):
        own = {
            access_pattern: _rounded(speed)
            for (at, access_pattern), speed in speeds.items()
            if at == index
        }
        entry["speeds"] = dict(sorted(own.items()))


def _fit_speed(group: Group, machine: Machine) -> Speed:
    return _least(lambda speed: group.faults(speed, machine), group.guess)


def _fit_machine(fitted: list[tuple[Group, Speed]], start: Machine) -> Machine:
    return _least(lambda m: np.concatenate([group.faults(s, m) for group, s in fitted]), start)


def _least(errors: Any, start: Any) -> Any:
    """Positive numbers like `start`, drawn slightly towards it where the timings say little."""
    from scipy.optimize import least_squares

    def numbers(logs: Any) -> Any:
        return type(start)(*np.multiply(start, np.exp(logs)))

    def residuals(logs: Any) -> Any:
        return np.concatenate([errors(numbers(logs)), 0.03 * logs])

    return numbers(least_squares(residuals, np.zeros(len(start)), loss="soft_l1", f_scale=0.3).x)


def _rounded(numbers: tuple[float, ...]) -> list[float]:
    return [float(f"{number:.4g}") for number in numbers]


def as_text(file: Any) -> str:
    """JSON with a configuration to a line."""
    entries = ",\n".join(f"  {json.dumps(entry)}" for entry in file["configurations"])
    fields = (f' "{key}": {json.dumps(file[key])},\n' for key in file if key != "configurations")
    return f'{{\n{"".join(fields)} "configurations": [\n{entries}\n ]\n}}\n'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=("measure", "fit"))
    parser.add_argument("file", type=Path)
    parser.add_argument("timings", type=Path)
    parser.add_argument("--device")
    parser.add_argument("--shapes", type=int, default=120, help="for each type, at least")
    flags = parser.parse_args()
    file = json.loads(flags.file.read_bytes())
    if flags.step == "measure":
        device = select_devices(flags.device)[0]
        with ExitStack() as stack:
            workers = [stack.enter_context(Worker(device)) for _ in range(os.cpu_count() or 1)]
            timings = measure(file, device, flags.shapes, workers)
        write_atomically(flags.timings, pickle.dumps([tuple(each) for each in timings]))
    else:
        fit(file, [Timing(*each) for each in pickle.loads(flags.timings.read_bytes())])
        write_atomically(flags.file, as_text(file))


if __name__ == "__main__":
    main()
