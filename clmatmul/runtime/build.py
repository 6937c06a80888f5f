"""Builds programs, once for each context and device."""

import functools
import math
import os
import threading
import weakref
from collections.abc import Sequence
from typing import Any

import pyopencl as cl

from clmatmul.compile.render import BuildError, Source
from clmatmul.compile.resources import Resources
from clmatmul.core.errors import Error, Unsuitable
from clmatmul.core.vendor import vendor_of
from clmatmul.devices.query import describe
from clmatmul.runtime import pyopencl_cache, slow_fma
from clmatmul.vendors.cpu.pocl_wheel import match_pocl_to_its_built_ins

_MAD_FOR_FMA = "#undef fma\n#define fma mad\n#line 1\n"


@functools.cache
def driver_prelude(device: cl.Device) -> str:
    """Readies the driver's compiler, and returns what every source must start with."""
    match_pocl_to_its_built_ins(device.platform)
    return _MAD_FOR_FMA if slow_fma.is_slow(device) else ""


class Programs:
    """The programs built for one device of one context. Safe to share between threads."""

    def __init__(self, context: cl.Context, device: cl.Device) -> None:
        self.context = context
        self.device = device
        self.description = describe(device)
        self._vendor = vendor_of(self.description)
        self._prelude = driver_prelude(device)
        self._built: dict[Source, cl.Program] = {}
        self._locks: dict[Source, threading.Lock] = {}

    def get(self, source: Source) -> cl.Program:
        # A lock for each source: two threads never build the same one, yet builds overlap.
        with self._locks.setdefault(source, threading.Lock()):
            if source not in self._built:
                self._built[source] = self._build(source)
            return self._built[source]

    def kernel(self, source: Source, scalar_types: Sequence[Any] = ()) -> cl.Kernel:
        """A new kernel object, since one holds its arguments and so cannot be shared."""
        program = self.get(source)
        kernel = pyopencl_cache.guarded(lambda: _only_kernel(source, program, scalar_types))
        self._check_fit(source, kernel)
        return kernel

    def _check_fit(self, source: Source, kernel: cl.Kernel) -> None:
        """A kernel can have a lower limit than its device, most often for its registers."""
        if self._vendor.understates_limits:
            return
        names = cl.kernel_work_group_info
        limit = kernel.get_work_group_info(names.WORK_GROUP_SIZE, self.device)
        wanted = math.prod(kernel.get_work_group_info(names.COMPILE_WORK_GROUP_SIZE, self.device))
        if wanted > limit:
            raise Unsuitable(
                f"{source.name} needs {wanted} work-items in a work-group, and the driver allows "
                f"this kernel {limit}"
            )

    def binary(self, source: Source) -> bytes:
        return self._binary(self.get(source))

    def log_of(self, source: Source, binary: bytes) -> str:
        """What the driver says as it builds this binary."""
        program = self._compile(source, [self.device], [binary])
        return str(program.get_build_info(self.device, cl.program_build_info.LOG))

    def resources(self, source: Source) -> Resources:
        """As far as every driver tells them."""
        ask = functools.partial(self.kernel(source).get_work_group_info, device=self.device)
        names = cl.kernel_work_group_info
        local, private = ask(names.LOCAL_MEM_SIZE), ask(names.PRIVATE_MEM_SIZE)
        return Resources(local_bytes=local, private_bytes=private)

    def _binary(self, program: cl.Program) -> bytes:
        return bytes(program.binaries[program.devices.index(self.device)])

    def _build(self, source: Source) -> cl.Program:
        code = source.render()
        edit = self._vendor.binary_edit(code, source.options)
        program = self._compile(source, self._prelude + code)
        if not edit:
            return program
        return self._compile(source, [self.device], [edit(self._binary(program).decode()).encode()])

    def _compile(self, source: Source, *content: Any) -> cl.Program:
        """`content` is source code, or devices and their binaries.

        This goes beneath cl.Program.build. That warns of any build log, which NVIDIA's driver
        always writes, and its cache waits a minute for a stale lock or a read-only folder.
        Caching is left to the driver.
        """
        program: Any = cl._cl._Program(self.context, *content)
        given = os.environ.get("PYOPENCL_BUILD_OPTIONS"), source.options
        options = " ".join(filter(None, given))
        # Compilers print their count of warnings, so there are none unless an option asks.
        quiet = "" if "-W" in options or "-verbose" in options else " -w"
        try:
            program._build(os.fsencode(options + quiet).strip(), [self.device])
        except cl.Error as error:
            log = program.get_build_info(self.device, cl.program_build_info.LOG)
            what = f"{source.name} with {options}" if options else source.name
            reason = source.traced(log).strip() or str(error)
            raise BuildError(f"the driver could not build {what}", reason) from error
        return cl.Program(program)


def _only_kernel(source: Source, program: cl.Program, scalar_types: Sequence[Any]) -> cl.Kernel:
    kernels = [cl.Kernel(program, source.kernel)] if source.kernel else program.all_kernels()
    if len(kernels) != 1:
        raise Error(f"{source.name} must have one kernel, and it has {len(kernels)}")
    (kernel,) = kernels
    if scalar_types and (count := kernel.num_args) != len(scalar_types):
        raise Error(
            f"the kernel of {source.name} must take {len(scalar_types)} arguments, not {count}"
        )
    if scalar_types:
        kernel.set_scalar_arg_dtypes(scalar_types)
    return kernel


# Weak, so that programs go, and let their context go, with the last queue that used them.
_shared: weakref.WeakValueDictionary[tuple[int, int], Programs] = weakref.WeakValueDictionary()
_shared_lock = threading.Lock()


def programs_for(context: cl.Context, device: cl.Device) -> Programs:
    with _shared_lock:
        return _shared.setdefault((context.int_ptr, device.int_ptr), Programs(context, device))
