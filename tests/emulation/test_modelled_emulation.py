"""The matrix-core kernels of `emulated` on the model. The steps around them run on the device."""

from dataclasses import replace

import numpy as np
import pyopencl as cl
import pytest
from emulation.hard_inputs import roundings
from matrix_cores import ACM, GFX90A, GFX942, GFX1100, GFX1201, PVC, SM_75, SM_86, SM_90
from model.launch import allocate

from clmatmul.core.dtypes import as_bytes
from clmatmul.core.precisions import FLOAT32, FLOAT64
from clmatmul.core.problem import Problem
from clmatmul.core.verify import Inputs
from clmatmul.plan.emulation import Emulated
from clmatmul.plan.emulation.verdicts import is_fallback
from clmatmul.plan.plans import Plan, plan_product
from clmatmul.runtime.scratch import upload
from clmatmul.runtime.session import Session


def run(model, queue, strategy, inputs, edit=str):
    """With no native kernel, so that C stays as it was if the guard trips."""
    problem, session = inputs.problem, Session.of(queue)
    plan = plan_product(strategy, problem.product)
    memory = {name: allocate(size) for name, size in plan.scratch_sizes.items()}
    for name in "abc":
        memory[name] = allocate(getattr(inputs, name).nbytes)
        memory[name][:] = as_bytes(getattr(inputs, name))
    factors = problem.alpha, problem.beta
    for launch in (each for each in plan.launches if not is_fallback(each)):
        if launch.product:
            model.run(Plan([launch]), strategy.device.wave, memory, *factors, edit)
            continue
        buffers = {name: upload(queue.context, array) for name, array in memory.items()}
        list(session.launches(queue, session.build(Plan([launch])), buffers, *factors))
        for name, array in memory.items():
            cl.enqueue_copy(queue, array, buffers[name])
    return memory["c"].view(inputs.c.dtype).reshape(inputs.c.shape)


def smallest(device, precision):
    *_, params = Emulated.candidates(device, precision)
    return Emulated.configure(device, precision, params)


@pytest.mark.parametrize(
    ("chip", "precision", "configure"),
    [
        (SM_90, FLOAT32, Emulated.configure),
        (SM_90, FLOAT64, smallest),
        *((each, FLOAT32, smallest) for each in (SM_75, SM_86, GFX90A, GFX1100, GFX1201, ACM, PVC)),
        *((each, FLOAT64, smallest) for each in (SM_75, SM_86, GFX942, PVC)),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
@pytest.mark.slow
def test_the_result_has_every_digit(model, queue, chip, precision, configure):
    problem = Problem(21, 72, 100, precision, batch=2, alpha=-2, beta=0.5)
    inputs = Inputs.draw(problem)
    # Each line has a scale of its own, so that one taken from the wrong line shows.
    a = np.ldexp(inputs.a, np.arange(42).reshape(2, 21, 1) % 11)
    inputs = replace(inputs, a=a, b=np.ldexp(inputs.b, np.arange(144).reshape(2, 1, 72) % 7))
    result = run(model, queue, configure(chip, precision), inputs)
    assert roundings(inputs.a, inputs.b, result, -2, 0.5 * inputs.c) < 2
