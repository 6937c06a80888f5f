"""CLBlast, through its C interface, on our own queue and buffers."""

import ctypes
import ctypes.util
import sys
from ctypes import byref, c_char_p, c_double, c_float, c_size_t, c_void_p
from functools import cached_property
from pathlib import Path
from typing import Any

import pyopencl as cl

from clmatmul.core.description import Description
from clmatmul.core.dtypes import COMPLEX, DOUBLE, FLOAT, DType, HostArray
from clmatmul.core.errors import Error, Unsuitable
from clmatmul.core.precisions import COMPLEX64, COMPLEX128, FLOAT32, FLOAT64
from clmatmul.core.records import Params
from clmatmul.core.vendor import vendor_of
from clmatmul.core.verify import Inputs
from clmatmul.devices import advice
from clmatmul.measure.buffers import Buffers
from clmatmul.measure.gemm import Gemm, MissingPeer, Peer, Timing, mark_at
from clmatmul.measure.load import ContinuousLoad, Factors
from clmatmul.measure.stopwatch import warn_of_timings
from clmatmul.measure.timer import timer_of
from clmatmul.vendors.recording import Window

# Where find_library does not look.
_USUAL_FILES = {"win32": "clblast.dll", "darwin": "/opt/homebrew/lib/libclblast.dylib"}
_ORDERS = {"C": 101, "F": 102}
_TRANSPOSES = {"N": 111, "T": 112, "C": 113}
_LETTERS = {FLOAT32: "S", FLOAT64: "D", COMPLEX64: "C", COMPLEX128: "Z"}


class _Float2(ctypes.Structure):
    _fields_ = (("real", c_float), ("imag", c_float))


class _Double2(ctypes.Structure):
    _fields_ = (("real", c_double), ("imag", c_double))


def _by_value(factor: complex, dtype: DType) -> object:
    if dtype.is_complex:
        return (_Float2 if dtype is COMPLEX else _Double2)(factor.real, factor.imag)
    return {FLOAT: c_float, DOUBLE: c_double}[dtype](factor.real)


class CLBlast(Peer):
    name = "clblast"

    def __init__(self, device: Description) -> None:
        found = ctypes.util.find_library("clblast") or _USUAL_FILES.get(
            sys.platform, "libclblast.so.1"
        )
        try:
            self._library = ctypes.CDLL(found)
        except OSError:
            raise MissingPeer(f"No CLBlast peer: {advice.for_clblast()}.") from None
        self.version = Path(found).name  # it has no call that tells more
        self.device = device

    def call(self, function: str, *arguments: Any) -> None:
        if status := getattr(self._library, f"CLBlast{function}")(*arguments):
            raise Error(f"CLBlast{function} returned status {status}")

    def gemm(self, buffers: Buffers) -> Gemm:
        precision = buffers.problem.precision
        if precision not in _LETTERS:
            raise Unsuitable(f"CLBlast has no {precision} product with {precision.sums} sums")
        if precision.is_double and not self.device.float64:
            raise Unsuitable("the device has no float64")
        best = vendor_of(self.device).clblast_parameters.get(self.device.architecture)
        if precision is not FLOAT32 or not best:
            return _CLBlastGemm(self, buffers, {"tuning": "as shipped"})
        count = len(best)
        names = (c_char_p * count)(*(name.encode() for name in best))
        values = (c_size_t * count)(*map(int, best.values()))
        device = c_void_p(buffers.queue.device.int_ptr)
        self.call("OverrideParameters", device, b"Xgemm", 32, c_size_t(count), names, values)
        return _CLBlastGemm(self, buffers, dict(best))


class _CLBlastGemm(Gemm):
    def __init__(self, peer: CLBlast, buffers: Buffers, params: Params) -> None:
        self._peer, self._buffers, self.params = peer, buffers, params
        problem = buffers.problem
        self._letter = _LETTERS[problem.precision]
        self._shape = (
            _ORDERS[problem.order],
            *(_TRANSPOSES[letter] for letter in problem.trans),
            *map(c_size_t, (problem.m, problem.n, problem.k)),
        )
        # The offset and leading dimension of each matrix.
        self._places = [
            (c_size_t(0), c_size_t(view.rows if column_major else view.cols))
            for view, column_major in zip(problem.views, problem.column_major, strict=True)
        ]
        self._queue = byref(c_void_p(buffers.queue.int_ptr))

    @cached_property
    def _scratch(self) -> cl.Buffer:
        """Given to CLBlast, which would otherwise allocate inside every timed call."""
        size = c_size_t()
        places = (number for place in self._places for number in place)
        function = f"{self._letter}GemmTempBufferSize"
        self._peer.call(function, *self._shape, *places, self._queue, byref(size))
        return cl.Buffer(self._buffers.queue.context, cl.mem_flags.READ_WRITE, max(size.value, 1))

    def _run(self) -> None:
        self._enqueue(self._buffers.queue, *self._buffers.factors)

    def _enqueue(self, queue: cl.CommandQueue, *factors: complex) -> None:
        handle = byref(c_void_p(queue.int_ptr))
        problem, memory = self._buffers.problem, self._buffers.memory
        a, b, c = (
            (c_void_p(memory[view.memory].int_ptr), *place)
            + (c_size_t(view.strides[0]),) * (problem.batch > 1)
            for view, place in zip(problem.views, self._places, strict=True)
        )
        alpha, beta = (_by_value(each, problem.precision.sums) for each in factors)
        product = (*self._shape, alpha, *a, *b, beta, *c)
        if problem.batch > 1:
            tail = (c_size_t(problem.batch), handle, None)
            self._peer.call(f"{self._letter}gemmStridedBatched", *product, *tail)
        else:
            scratch = c_void_p(self._scratch.int_ptr)
            self._peer.call(f"{self._letter}gemmWithTempBuffer", *product, handle, None, scratch)

    def compute(self, inputs: Inputs) -> HostArray:
        return self._buffers.compute(inputs, self._run)

    def sustain(self, seconds: float, product_seconds: float) -> tuple[Window, HostArray]:
        return self._buffers.sustain(self._load, self._run, seconds, product_seconds)

    def _load(self, queue: cl.CommandQueue, factors: Factors) -> ContinuousLoad:
        return ContinuousLoad(
            enqueue=lambda: self._enqueue(queue, *next(factors)),
            mark=lambda: mark_at(queue, cl.enqueue_marker(queue)),
        )

    def time(self, cold: bool) -> Timing:
        """Between markers, because CLBlast's own event covers only its last kernel."""

        def start() -> tuple[cl.Event, cl.Event]:
            before = cl.enqueue_marker(self._buffers.queue)
            self._run()
            return before, cl.enqueue_marker(self._buffers.queue)

        timer = timer_of(self._buffers.queue)
        if timer.stalls:
            warn_of_timings(
                "CLBlast's time includes the driver's waits between its kernels, so ratios to "
                "CLBlast are too high for short products"
            )
        before, after = self._buffers.time(self._run, start, cold)
        after.wait()
        return Timing(timer.seconds_between(before, after))


PEER = CLBlast
