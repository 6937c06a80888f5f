"""matmul on NumPy arrays: copy in, multiply, wait, copy out."""

from collections.abc import Sequence

import numpy as np
import pyopencl as cl

from clmatmul.dtypes import HostArray, as_bytes
from clmatmul.runtime.calls import Options, prepare
from clmatmul.runtime.operands import Operand
from clmatmul.runtime.scratch import upload
from clmatmul.runtime.session import Session, paced
from clmatmul.views import dense_strides


class _Transfer:
    """An array with its axes in memory order and broadcast ones cut to 1, as the device gets it."""

    def __init__(self, array: HostArray) -> None:
        once = array[(*(slice(None if stride else 1) for stride in array.strides), ...)]
        order = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
        self._values = once.transpose(order)
        self._dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
        steps = dict(zip(order, dense_strides(self._values.shape, array.itemsize), strict=True))
        strides = tuple(steps[axis] if stride else 0 for axis, stride in enumerate(array.strides))
        self.operand = Operand(array.shape, strides, self._dtype)

    def allocate(self, context: cl.Context, *, filled: bool) -> cl.Buffer:
        if filled:
            return upload(context, np.ascontiguousarray(self._values, self._dtype))
        return cl.Buffer(context, cl.mem_flags.READ_WRITE, self._values.nbytes)

    def fetch(self, queue: cl.CommandQueue, buffer: cl.Buffer) -> None:
        values = self._values
        direct = values.flags.c_contiguous and values.dtype.isnative
        dense = values if direct else np.empty(values.shape, self._dtype)
        cl.enqueue_copy(queue, as_bytes(dense), buffer)
        if not direct:
            values[...] = dense


def multiply(
    queue: cl.CommandQueue,
    a: HostArray,
    b: HostArray,
    out: HostArray | None,
    alpha: complex,
    beta: complex,
    options: Options,
    wait_for: Sequence[cl.Event],
) -> HostArray:
    if out is not None and not out.flags.writeable:
        raise ValueError("out is read-only")
    session = Session.of(queue)
    left, right = _Transfer(a), _Transfer(b)
    target = None if out is None else _Transfer(np.asarray(out)).operand
    with session.lock:
        call = prepare(session, left.operand, right.operand, target, options, alpha, beta, "none")
    alpha, beta = call.checked(alpha, beta)
    result = np.empty(call.result.shape, call.result.dtype) if out is None else out
    for event in wait_for:  # it may be filling the arrays, from any context
        event.wait()
    if call.executable is not None:
        product = _Transfer(np.asarray(result))
        memory = {"c": product.allocate(queue.context, filled=beta != 0)}
        if alpha != 0 and a.size:
            memory["a"] = left.allocate(queue.context, filled=True)
            memory["b"] = right.allocate(queue.context, filled=True)
        with session.lock:
            *_, (_, done) = paced(session.launches(queue, call.executable, memory, alpha, beta))
        done.wait()
        product.fetch(queue, memory["c"])
    return result[()] if out is None and not result.ndim else result
