## What both kinds of script have: the device, the inputs, the check and the speed.
<%!
    import textwrap

    import numpy as np

    from clmatmul.core.dtypes import BFLOAT, E4M3, E5M2
    from clmatmul.core.verify import poison_of

    AS_BITS = BFLOAT, E4M3, E5M2  # which NumPy lacks
%>
## The statements that set `device`. A card has memory of its own, unlike the GPU in a processor.
<%def name="choose_device(indent)">\
${indent}# The device that PYOPENCL_CTX names, else ${"MADE_FOR, else " if driver.device_name else ""}a graphics card, else any.
${indent}devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
% if driver.device_name:
${indent}devices = [device for device in devices if MADE_FOR in device.name] or devices
% endif
${indent}device = max(devices, key=lambda d: (d.type & cl.device_type.GPU, not d.host_unified_memory))
${indent}if os.environ.get("PYOPENCL_CTX"):
${indent}    device = cl.choose_devices(interactive=False)[0]
% if driver.set_up:

${textwrap.indent(driver.set_up, indent)}\
% endif
</%def>

<%def name="conversions()">\
% if BFLOAT in (precision.inputs, precision.result):
def to_bfloat16(values):
    """NumPy has no bfloat16. It is the upper half of a float32, kept here in a uint16."""
    return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)


def from_bfloat16(bits):
    return (bits.astype(np.uint32) << 16).view(np.float32).astype(np.float64)


% elif precision.inputs is E5M2:
def to_float8_e5m2(values):
    """NumPy has no float8. This one is the upper byte of a float16, kept here in a uint8."""
    return (values.astype(np.float16).view(np.uint16) >> 8).astype(np.uint8)


def from_float8_e5m2(bits):
    return (bits.astype(np.uint16) << 8).view(np.float16).astype(np.float64)


% elif precision.inputs is E4M3:
def to_float8_e4m3(values):
    """NumPy has no float8. This one is eight bits of a float16 that is 256 times smaller."""
    half = (values / 256).astype(np.float16).view(np.uint16)
    return (half >> 8 & 0x80 | half >> 7 & 0x7F).astype(np.uint8)


def from_float8_e4m3(bits):
    half = (bits & 0x80).astype(np.uint16) << 8 | (bits & 0x7F).astype(np.uint16) << 7
    return half.view(np.float16).astype(np.float64) * 256


% endif
</%def>

<%def name="narrowed(values, dtype)">\
${f"to_{dtype}({values})" if dtype in AS_BITS else f"{values}.astype(np.{dtype.numpy.name})"}\
</%def>

<%def name="widened(values, dtype)">\
${f"from_{dtype}({values})" if dtype in AS_BITS else f"{values}.astype(np.{'complex128' if dtype.is_complex else 'float64'})"}\
</%def>

<%def name="draw()">\
def draw(shape, exact):  # random signs, and no size so small that a missing term could hide
% if precision.inputs.is_integer:
    return np.random.choice([-1, 1], shape) * np.random.randint(1, 2 if exact else 128, shape)
% elif precision.inputs.is_complex:
    sizes = np.random.uniform(1 if exact else ${smallest}, 1, (2, *shape))
    real, imag = np.random.choice([-1, 1], sizes.shape) * sizes
    return real + 1j * imag
% else:
    return np.random.choice([-1, 1], shape) * np.random.uniform(1 if exact else ${smallest}, 1, shape)
% endif
</%def>

## The statements that make a, b and c, given `exact` and `beta`. With beta 0, C holds `blank` or NaN.
<%def name="inputs(indent, blank=None)">\
<%
    stack = "BATCH, " if problem.batch > 1 else ""
    if precision.result is BFLOAT:
        fill = f"0x{np.float32(blank or np.nan).view(np.uint32) >> 16:X}"
    elif precision.result.is_integer:
        fill = blank = int(blank or poison_of(precision.result))
    else:
        fill = repr(blank) if blank else "np.nan"
    remark = f"{'a large number' if blank else 'NaN'} shows an element that was not written"
%>\
% for name, (rows, cols), column_major, view in zip("abc", ("MK", "KN", "MN"), problem.column_major, problem.views):
<%
    shape = f"({stack}{cols}, {rows})" if column_major else f"({stack}{rows}, {cols})"
    turn = (".swapaxes(1, 2)" if stack else ".T") * column_major
%>\
% if name != "c" or problem.beta:
${indent}${name} = ${narrowed(f"draw({shape}, exact)", view.dtype)}${turn}${"  # column-major" * column_major}
% else:
${indent}c = np.full(${shape}, ${fill}, np.${"uint16" if view.dtype is BFLOAT else view.dtype.numpy.name})${turn}  # ${remark}
% endif
% endfor
% if problem.beta:
${indent}if not beta:
${indent}    c.fill(${fill})  # ${remark}
% endif
</%def>

## The statements that compare `result` with the product of a and b.
<%def name="check(indent, scaled)">\
<%
    a, b = (capture(widened, x, precision.inputs) + ".conj()" * (how == "C") for x, how in zip("ab", problem.trans))
    product, largest_term = f"{a} @ {b}", 2**14 if precision.inputs.is_integer else 1
%>\
${indent}wanted = ${f"alpha * ({product})" if scaled else product}
% if problem.beta:
${indent}if beta:
${indent}    wanted += beta * ${widened("c", precision.result)}
% endif
% if largest_term * (max(1, abs(problem.alpha)) * problem.k + abs(problem.beta)) >= precision.result.largest:
${indent}if abs(wanted).max() >= ${repr(precision.result.largest)}:
${indent}    sys.exit("The right result is too large for ${precision.result}, so it cannot be checked.")
% endif
${indent}allowed = ${tolerance}  # for rounding
${indent}if wrong := np.sum(~(abs(${"from_bfloat16(result)" if precision.result is BFLOAT else "result"} - wanted) <= allowed)):
${indent}    sys.exit(f"Wrong: {wrong} of the {wanted.size} elements of C.")
</%def>

## `seconds` is a list of timings.
<%def name="speed(indent)">\
${indent}if device.platform.name == "Apple" or not device.profiling_timer_resolution:
${indent}    sys.exit("The result is right, but this driver's timer may not count nanoseconds.")
<% flops = " * ".join([str(precision.operations), *["BATCH"] * (problem.batch > 1), "M * N * K"]) %>\
${indent}median = np.median(seconds)
${indent}speed = f"{median * 1e3:.4g} ms, {${flops} / median / 1e9:,.2f} GFLOP/s"
${indent}print(f"Right on {device.name.strip()} at {M}x{N}x{K}: {speed}")
</%def>
