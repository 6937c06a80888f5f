"""The forms in which `clmatmul kernel` shows a strategy's kernel or a plain file's."""

from __future__ import annotations

import math
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from clmatmul.bench.request import Request
from clmatmul.cli.flags.devices import chosen_devices
from clmatmul.cli.shell.console import note
from clmatmul.compile import offline
from clmatmul.compile.render import Source
from clmatmul.compile.resources import Resources
from clmatmul.compile.tidy import WIDTH
from clmatmul.core.description import Description
from clmatmul.core.errors import Error, Unsuitable
from clmatmul.core.problem import Problem
from clmatmul.core.records import PLAIN, Row
from clmatmul.core.vendor import vendor_of
from clmatmul.explain import without_device
from clmatmul.export import plain as plain_script
from clmatmul.export import strategy as strategy_script
from clmatmul.export.render import Driver
from clmatmul.own.kernel import PlainKernel
from clmatmul.own.launch_line import LocalBytes
from clmatmul.own.plans import Compiled, Values, check_signature, plan_kernel
from clmatmul.plan.emulation import Emulated
from clmatmul.plan.emulation.schemes import SplitScheme
from clmatmul.plan.launches import Launch
from clmatmul.plan.methods import Method
from clmatmul.plan.plans import Plan

if TYPE_CHECKING:
    import pyopencl as cl

    from clmatmul.runtime.session import Session

FORMS = ("source", "template", "asm", "resources", "host")
_AS_REAL = (
    "A complex product runs as a real one, with twice the K and N. An element of A or C is two "
    "neighbours, (re, im). An element of B is packed into two rows, (re, im) and (-im, re)."
)


class Live:
    """A device that is there. Its context is made only if something has to be built."""

    def __init__(self, spec: str | None) -> None:
        devices, descriptions = chosen_devices(spec)
        if len(devices) > 1:
            raise ValueError(f"this command takes one device, and {spec!r} names {len(devices)}")
        self.device: cl.Device = devices[0]
        self.description: Description = descriptions[0]

    @property
    def driver(self) -> Driver:
        from clmatmul.runtime.build import driver_prelude
        from clmatmul.vendors.cpu import pocl_wheel

        set_up = pocl_wheel.as_python() if pocl_wheel.drives(self.description) else ""
        return Driver(self.device.name.strip(), driver_prelude(self.device), set_up)

    @cached_property
    def queue(self) -> cl.CommandQueue:
        from clmatmul.devices.queues import new_queue

        return new_queue(self.device)

    @property
    def session(self) -> Session:
        from clmatmul.runtime.session import Session

        return Session.of(self.queue)


@dataclass
class Shown(ABC):
    """Each kind has a method for each of FORMS."""

    device: Description
    problem: Problem
    live: Live | None
    request: Request  # that would make the bench run it

    @property
    @abstractmethod
    def plan(self) -> Plan: ...

    @property
    def launch(self) -> Launch:
        return next(each for each in self.plan.launches if each.product)

    @property
    def program(self) -> Source:
        return self.launch.source

    @property
    def name(self) -> str:
        return self._about()[0]

    @abstractmethod
    def row(self) -> Row:
        """As the bench would begin it."""

    @abstractmethod
    def _about(self) -> tuple[str, ...]:
        """What it is, what it is launched for, and its parameters."""

    @property
    def _work_items(self) -> int:
        """In a work-group, or 0 if that is not known."""
        return self.launch.work_items

    @property
    def _fixed_work_items(self) -> int:
        """The same, if the source requires it."""
        return self._work_items if "reqd_work_group_size" in self.program.render() else 0

    @property
    def _driver(self) -> Driver:
        return self.live.driver if self.live else Driver.of_target(self.device)

    def asm(self) -> str:
        device, source, vendor = self.device, self.program, vendor_of(self.device)
        if self.live and vendor.assembly:
            return vendor.assembly(self.live.session.programs.binary(source), device, source.name)
        if not vendor.offline_assembly:
            raise Unsuitable(f"{device.name} gives no assembly here; try another --target")
        listing = vendor.offline_assembly(source, device, self._fixed_work_items)
        if self.live or vendor.assembly:
            note("This was compiled without the driver, whose code may differ.")
        return listing

    def resources(self) -> str:
        used = self.used()
        facts = (
            ("registers", used.registers, " for each work-item"),
            ("spills", used.spilled_bytes, " bytes"),
            ("private memory", used.private_bytes, " bytes for each work-item"),
            ("local memory", used.local_bytes, " bytes for each work-group"),
            ("occupancy", used.occupancy, ""),
        )
        lines = (
            f"{name:16}{'not told by the driver' if value is None else f'{value}{unit}'}"
            for name, value, unit in facts
        )
        return "\n".join([*self._heading(), "", *lines, ""])

    def used(self) -> Resources:
        vendor = vendor_of(self.device)
        if vendor.offline_resources and not (self.live and vendor.assembly):
            try:
                listing = self.asm()
            except (Unsuitable, offline.MissingToolchain) as lack:
                if not self.live:
                    raise
                note(f"Registers are unknown: {lack}")
            else:
                return vendor.offline_resources(
                    listing, self.program, self.device, self._work_items
                )
        assert self.live
        programs, source = self.live.session.programs, self.launch.source
        if vendor.resources:
            return vendor.resources(programs, source, self.launch.work_items)
        return programs.resources(source)

    def _heading(self) -> Iterator[str]:
        name, *details = self._about()
        chip = (
            f" ({self.device.architecture})"
            if self.device.architecture and self.device.is_itself
            else ""
        )
        for line in f"{name} for {self.device.name}{chip}", *details:
            yield from textwrap.wrap(line, WIDTH - len("// "))

    def source(self) -> str:
        return "".join(f"// {line}\n" for line in self._heading()) + f"\n{self.program.render()}"


@dataclass
class ShownStrategy(Shown):
    strategy: Method
    planned: Plan

    @property
    def plan(self) -> Plan:
        return self.planned

    def row(self) -> Row:
        return Row.of(
            self.problem, strategy=self.name, status="ok", params=self.strategy.params,
            narrow_products=self._scheme.products if self._scheme else None,
        )  # fmt: skip

    @property
    def _scheme(self) -> SplitScheme | None:
        method = self.strategy
        return method.scheme_for(self.problem.product) if isinstance(method, Emulated) else None

    def template(self) -> str:
        return self.program.template_text

    def host(self) -> str:
        if self.problem.precision.has_weights:
            raise ValueError("--emit host has no script for --weights: use clmatmul.Weights")
        heading = list(self._heading())
        return strategy_script.script(self.plan, self.problem, self.device, self._driver, heading)

    def _about(self) -> tuple[str, ...]:
        problem, launch = self.problem, self.launch
        packed = " and ".join(
            view.memory for view in launch.views.values() if "packed" in view.memory
        )
        return (
            self.strategy.name,
            f"{problem.m}x{problem.n}x{problem.k} {problem.precision}, {problem.trans}, "
            f"order {problem.order}: {launch.groups} work-groups of {launch.work_items}"
            + (f", reading {packed}" if packed else ""),
            " ".join(f"{name}={value}" for name, value in self.strategy.params.items()),
            _AS_REAL
            * (problem.product.is_complex and not (self._scheme and self._scheme.is_complex)),
        )


@dataclass
class ShownFile(Shown):
    kernel: PlainKernel

    @property
    def program(self) -> Source:
        return self.kernel.source()

    @property
    def plan(self) -> Plan:
        """As the bench would run it, and so with the same errors."""
        try:
            return plan_kernel(self.kernel, *self._examined, self.problem, self.device)
        except Unsuitable as reason:
            raise Unsuitable(f"{self.kernel.name} cannot run this problem: {reason}") from None

    def row(self) -> Row:
        params = self.request.kernels[0].params
        return Row.of(self.problem, strategy=PLAIN, status="ok", params=params)

    @cached_property
    def _examined(self) -> tuple[Compiled, Values]:
        if not self.live:
            return without_device.examine(self.kernel, self.problem, self.device)
        from clmatmul.own.evaluation import evaluate_for, examine

        queue = self.live.queue
        return examine(queue, self.kernel), evaluate_for(queue, self.kernel, self.problem)

    @property
    def _work_items(self) -> int:
        if self.live:
            return self.launch.work_items
        with suppress(Error, ValueError):  # then only its occupancy is not known
            if vendor_of(self.device).takes_ptx and (sizes := self.kernel.launch.local_size):
                return math.prod(self._examined[1][each] for each in sizes)
        return 0

    def template(self) -> str:
        raise ValueError(f"{self.kernel.name} is plain OpenCL C and has no template")

    def host(self) -> str:
        kernel = self.kernel
        if self.live and self.plan:
            parameters = self._examined[0].parameters
        else:
            check_signature(kernel, parameters := without_device.signature_of(kernel), self.problem)
        return plain_script.script(kernel, parameters, self.problem, self._driver)

    def used(self) -> Resources:
        used, line = super().used(), self.kernel.launch
        if any(isinstance(each, LocalBytes) for each in line.arguments):
            note("The resources and the occupancy leave out local memory that is an argument.")
            return replace(used, occupancy=None)
        return used if line.local_size else replace(used, occupancy=None)

    def resources(self) -> str:
        if vendor_of(self.device).largest_required_group:
            note("Unless the kernel has reqd_work_group_size, clang takes that size to be 256.")
        return super().resources()

    def _about(self) -> tuple[str, ...]:
        macros = " ".join(f"{name}={value}" for name, value in self.kernel.macros)
        return self.kernel.name, f"called as {self.kernel.launch}", macros
