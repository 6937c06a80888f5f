"""The matrices as a plain kernel finds them, and the launches that prepare them for it."""

import math

from clmatmul.compile.render import Source
from clmatmul.core.description import Description
from clmatmul.core.dtypes import FLOAT, HALF, DType
from clmatmul.core.errors import Error, Unsuitable
from clmatmul.core.problem import Problem
from clmatmul.core.views import View, ceil_div
from clmatmul.own.launch_line import Matrix
from clmatmul.plan.launches import Launch, pack
from clmatmul.plan.pieces import MAX_ELEMENTS, MAX_EXTENT
from clmatmul.plan.plans import Plan
from clmatmul.strategies.arguments import Pointer
from clmatmul.strategies.layouts import Layout


def junk(dtype: DType) -> float:
    """What C holds if beta is 0: far from any result, and yet 0 when beta multiplies it."""
    return min(dtype.largest / 2, 1e30)


def as_stored(problem: Problem, name: str) -> View:
    """The matrix as it lies in memory, read row by row."""
    place = "abc".index(name)
    view = problem.views[place].squeezed()
    return view.transposed() if problem.column_major[place] else view


def prepare(
    plan: Plan, device: Description, problem: Problem, matrix: Matrix, values: dict[str, int]
) -> str:
    """Adds the launches to `plan`, and gives the name of the memory that the kernel reads."""
    view, steps = as_stored(problem, matrix.name), matrix.steps
    texel = view.dtype.texel
    for done, step in enumerate(steps, 1):
        following = steps[done].name if done < len(steps) else ""
        width = values[step.width] if step.width else 0
        if step.width and not 1 <= width <= MAX_EXTENT:
            raise Error(f"in {matrix}, the width {step.width} is {width}")
        if step.name == "transposed":  # the next copy, if there is one, reads it so
            view = view.transposed()
        if following and (step.name == "transposed" or following == "image"):
            continue
        if step.name == "image":
            panel = values[steps[-2].width] if done > 1 and steps[-2].width else 0
            if panel % texel:
                raise Error(f"in {matrix}, the width must be a multiple of a texel's {texel}")
            floats = view.dtype in (FLOAT, HALF)
            layout = Layout(panel or texel, texel, bool(panel), "2d", floats=floats)
        elif width:
            layout = Layout(width, math.gcd(width, texel), tiled=True)
        else:
            layout = Layout.rows_of(math.gcd(view.cols, texel))
        packed = layout.view(view, str(Matrix(matrix.name, steps[:done])), view.dtype)
        if packed.memory not in plan.scratch:
            _add_packing(plan, device, layout, view, packed)
        rows, cols = packed.rows * packed.cols // (width or packed.cols), width or packed.cols
        view = View(packed.memory, packed.dtype, (rows, cols), (cols, 1))
    return view.memory


def write_back(plan: Plan, device: Description, problem: Problem, image: str) -> None:
    """Adds the launch that copies the result from this image into C."""
    scratch, work_items = plan.scratch[image], min(64, device.max_work_group)
    source = Source.of("pack/unpack", dtype=scratch.dtype, floats=scratch.floats)
    groups = ceil_div(scratch.width * scratch.height, work_items)
    arguments: dict[str, Pointer | View] = {"from": Pointer(image), "to": as_stored(problem, "c")}
    plan.launches.append(Launch(source, groups, work_items, arguments))


def _add_packing(plan: Plan, device: Description, layout: Layout, view: View, packed: View) -> None:
    scratch, limits = layout.scratch(packed), device.images
    if layout.image:
        if limits is None:
            raise Unsuitable("the device has no images")
        if scratch.width > limits.width or scratch.height > limits.height:
            raise Unsuitable(
                f"{packed.memory} is {scratch.width}x{scratch.height} texels, "
                f"and the device allows {limits.width}x{limits.height}"
            )
    launch = pack(device, layout, view, packed)
    if max(packed.shape) > MAX_EXTENT or launch.groups * launch.work_items > MAX_ELEMENTS:
        raise Unsuitable(f"{packed.memory} is too large to make in one launch")
    plan.reserve(packed.memory, scratch)
    plan.launches.append(launch)
