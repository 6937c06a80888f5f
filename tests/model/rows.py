"""The model's matrix instructions, from the vendors' rows."""

import re

from clmatmul.strategies.tensor import matrix_kernels
from clmatmul.vendors.nvidia.instructions import WGMMA, Ptx

ROWS = [row for kernel in matrix_kernels().values() for row in kernel.opcodes]
IN_REGISTERS = {row.name: row for row in ROWS if row.a}


def function(name):
    return "ptx_" + re.sub(r"\W", "_", name)


def definitions():
    """C++, for device.cpp."""
    sums = WGMMA[0].sums
    wgmma = f"#define WGMMA_SUM {sums.row}, {sums.col}\n"
    return wgmma + "".join(map(_definition, IN_REGISTERS.values()))


def _definition(row):
    is_ptx = isinstance(row, Ptx)  # which names each register. A built-in takes whole vectors.
    first, fragments = 0, []
    for each in row.sums, row.a, row.b:
        in_register = 1 if each is row.sums else max(1, 4 // row.factors.size)
        in_each = in_register if is_ptx else each.size
        at = f"[](int lane, int i) {{ return At{{{each.row}, {each.col}}}; }}"
        fragments.append(f"{{{each.size}, {first}, {in_each}, {at}}}")
        first += each.size // in_each
    sums, a, b = fragments
    call = f"multiply_add(op, {row.wave}, {row.factors.ptx.upper()}, {a}, {b}, {sums}, {is_ptx:d})"
    return f'extern "C" void {function(row.name)}(Operands op) {{ {call}; }}\n'


def builtins():
    """OpenCL C, for a kernel. Compiling for real targets checks their names and types."""
    text = ""
    for row in IN_REGISTERS.values():
        if not isinstance(row, Ptx):
            name, _, given = row.call("a", "b", "sums").rstrip(")").partition("(")
            given = given.split(", ")
            names = [
                each if each in ("a", "b", "sums") else f"_{i}" for i, each in enumerate(given)
            ]
            as_usual = " && ".join(
                f"{x} == {y}" for x, y in zip(names, given, strict=True) if x != y
            )
            text += (
                f"void {function(row.name)}(ulong *);\n#define {name}({', '.join(names)}) "
                f"CALL({function(row.name)}, a, b, sums, {as_usual or 1})\n"
            )
    return text
