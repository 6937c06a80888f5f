<%!
    from clmatmul.plan.launches import Scalar
    from clmatmul.strategies.arguments import Pointer, Struct
    from clmatmul.core.views import BATCH_AXES
%>\
<%namespace name="parts" file="parts.py.mako"/>\
<%
    images = [scratch for scratch in plan.scratch.values() if scratch.image]
    packs = [launch for launch in plan.launches if launch.packs]
    prepares = packs or any("survey" in source.template for source in names)
    has_options = any(source.options for source in names)
%>\
<%block filter="literal">\
% for line in heading:
${line}
% endfor

This script runs the kernel, checks its result and prints its speed. It exits with status 1 if the
result is wrong. It needs only `pip install pyopencl numpy`. The OpenCL C is at the end.

Made by clmatmul. ${notice}
</%block>

import os
% if marker or cap:
import re
% endif
import struct
import sys
import warnings

import numpy as np
import pyopencl as cl

# C = ALPHA * A * B + BETA * C, where A is M x K and B is K x N. The kernels and the launches below
# are for these sizes only. For others, make another script with --size.
M, N, K = ${problem.m}, ${problem.n}, ${problem.k}
% if problem.batch > 1:
BATCH = ${problem.batch}
% endif
ALPHA, BETA = ${repr(problem.alpha)}, ${repr(problem.beta)}
MADE_FOR = ${quoted(driver.device_name)}  # a part of the name of the device


def view(rows, cols, row_stride, col_stride, offset=0, batch=(), batch_stride=()):
    """The bytes of a `View`, the struct that tells a kernel where a matrix lies in its buffer.

    Element [i][j] is at offset + i * row_stride + j * col_stride, counted in elements.
% if any(dict(launch.source.values)["layout"].tiled for launch in packs):
    A packed operand here lies in panels of row_stride columns instead. A panel starts at its first
    column times col_stride, and its rows follow one another with no gaps.
% endif
    For a stack of matrices, `batch` has the length of each further axis, the fastest first, and
    `batch_stride` has the step along it.
    """
    batch = [*batch] + [1] * (${BATCH_AXES} - len(batch))
    batch_stride = [*batch_stride] + [0] * (${BATCH_AXES} - len(batch_stride))
    longs = struct.pack("=${3 + BATCH_AXES}q", offset, row_stride, col_stride, *batch_stride)
    return longs + struct.pack("=${2 + BATCH_AXES}i", rows, cols, *batch)


def launches(memory, alpha, beta):
    """One product: for each launch its source, work-groups, work-items in each, and arguments.

    The arguments have the kernel's own names and order. A kernel sees both operands with K running
    down their rows, so the view of its `a` is K x M: the strides are swapped, and no data moves.
% if problem.product.a.memory == "b":
    C is column-major, so the kernel computes its transpose: its `a` is our B, and its `b` our A.
% endif
    """
% for launch in plan.launches:
% if not loop.first:

% endif
    # ${purpose(launch)}
    yield ${names[launch.source]}, ${launch.groups}, ${launch.work_items}, {
    % for name, argument in launch.arguments.items():
        % if isinstance(argument, Scalar):
        "${name}": ${scalar(argument)},
        % elif isinstance(argument, Struct):
        "${name}": struct.pack(
            "=${len(argument.words)}I",
            % for field, word in argument.words.items():
            ${word},  # ${field}
            % endfor
        ),
        % elif isinstance(argument, Pointer):
        "${name}": memory["${argument.memory}"],
        % else:
        "${name}": memory["${argument.memory}"],
        "${name}_view": view(${(",\n" + " " * (len(name) + 22)).join(fields(argument))}),
        % endif
    % endfor
    }
% endfor


def allocate(context):
    """The matrices${", and the scratch memory of the launches" if plan.scratch else ""}. ${"A buffer's size is in bytes, and an image's in texels." if images else "Sizes are in bytes."}"""
    flags = cl.mem_flags.READ_WRITE
% if images:
    # Four channels, which hold the bits of the elements.
    texel = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNSIGNED_INT${images[0].dtype.channel_bits})
% endif
    return {
% for view, sizes in zip(problem.views, ("M * K", "K * N", "M * N")):
        "${view.memory}": cl.Buffer(context, flags, ${"BATCH * " if problem.batch > 1 else ""}${sizes} * ${view.dtype.size}),
% endfor
% if problem.beta:
        "first c": cl.Buffer(context, flags, ${"BATCH * " if problem.batch > 1 else ""}M * N * ${precision.result.size}),
% endif
% for name, scratch in plan.scratch.items():
    % if scratch.image == "2d":
        "${name}": cl.create_image(context, flags, texel, (${scratch.width}, ${scratch.height})),
    % elif scratch.image:
        "${name}": cl.create_image(
            context, flags, texel, (${scratch.width},), buffer=cl.Buffer(context, flags, ${scratch.nbytes})
        ),
    % elif scratch.zeroed:
        "${name}": cl.Buffer(context, flags | cl.mem_flags.COPY_HOST_PTR, hostbuf=bytes(${scratch.nbytes})),
    % else:
        "${name}": cl.Buffer(context, flags, ${scratch.nbytes}),
    % endif
% endfor
    }


def build(context, source):
    options = "-w"  # no warnings
% if has_options:
<% multiplies = [name for source, name in names.items() if source.options] %>\
    if source in [${", ".join(multiplies)}]:
        options += ${quoted(" " + next(source.options for source in names if source.options))}
% endif
% if not (marker or cap):
    return cl.Program(context, source).build(options)
% else:
    program = cl.Program(context, source).build(options)
    # NVIDIA's binaries are PTX text, so what no build option does can be edited in.
    ptx = built = program.binaries[0].decode()
  % if marker:
    if "${marker}" in source:
        # Hopper's own instructions need sm_90a, and the driver compiles source for sm_90 only.
        # So the source has them behind a comment marker.
        ptx = re.sub(r"\.target sm_90\b", ".target sm_90a", ptx).replace("${marker}", "")
  % endif
  % if cap:
    if "-cl-nv-maxrregcount" in options:
        # The assembler ignores that option in a kernel with a fixed work-group size.
        ptx = re.sub(r"(?m)^\.reqntid .*$", r"\g<0>\n.maxnreg ${cap}", ptx)
  % endif
    if ptx != built:
        program = cl.Program(context, context.devices, [ptx.encode()]).build(options)
    return program
% endif


def prepare(programs, memory, alpha, beta):
    """A kernel object for each launch, with its arguments set, and its global and local size."""
    steps = []
    for source, work_groups, work_items, arguments in launches(memory, alpha, beta):
        (kernel,) = programs[source].all_kernels()
        kernel.set_args(*arguments.values())
        steps.append((kernel, (work_groups * work_items,), (work_items,)))
    return steps


def enqueue(queue, steps):
    return [cl.enqueue_nd_range_kernel(queue, *step) for step in steps]


def duration(events):
    """Seconds on the device's clock, from the start of the first kernel to the end of the last."""
    events[-1].wait()
    return (events[-1].profile.end - events[0].profile.start) * 1e-9


def choose_device():
${parts.choose_device(" " * 4)}\
    return device


${parts.conversions()}\
${parts.draw()}

def main(device):
    warnings.simplefilter("ignore")  # of build logs, and the false alarms of Apple's BLAS
    context = cl.Context([device])
    queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    programs = {source: build(context, source) for source in [${", ".join(codes)}]}
    memory = allocate(context)
    np.random.seed(0)

    # First with +1 and -1, whose sums are whole numbers, so rounding cannot hide a missing term.
    for exact, alpha, beta in (True, 1, 0), (False, ALPHA, BETA):
${parts.inputs(" " * 8)}\
        for name, values in ("a", a), ("b", b), ("c", c)${', ("first c", c)' if problem.beta else ""}:
            cl.enqueue_copy(queue, memory[name], values.ravel("K"))  # in the order of its memory
        steps = prepare(programs, memory, alpha, beta)
        once = duration(enqueue(queue, steps))
        result = np.empty_like(c)
        cl.enqueue_copy(queue, result.ravel("K"), memory["c"])

${parts.check(" " * 8, True)}\

    # Enqueue all the repeats before waiting, so that Python stays ahead of the device.
    repeats = []
    for _ in range(3 if once > 0.1 else 20):
% if problem.beta:
        cl.enqueue_copy(queue, memory["c"], memory["first c"])
% endif
        repeats.append(enqueue(queue, steps))
    seconds = [duration(events) for events in repeats]
${parts.speed(" " * 4)}\
    print(f"This is the median of {len(seconds)} products on the device's clock${", packing included" if prepares else ""}.")
    print("It leaves out copies to and from the host. The caches are warm, and `clmatmul bench`")
    print("flushes them by default, so its figure can be lower.")
    if MADE_FOR not in device.name:
        print("The kernel's parameters were chosen for another device, and may not suit this one.")
% if len(plan.launches) > 1:
    print("A very short product may wait for Python between its launches. The bench's does not.")
% endif

% for name, code in codes.items():

${name} = ${literal("\n" + code)}
% endfor

if __name__ == "__main__":
    try:
        main(choose_device())
    except cl.Error as error:
        made_for = ${quoted(device.name)}
        sys.exit(f"{error}\nOpenCL could not run the script, which was made for {made_for}.")
