"""Turns a kernel's inline PTX into calls of the model, so that the wrappers are tested too."""

import re

from clmatmul.vendors.nvidia.ptx import MARKER
from model import rows

# Each opcode's function in ampere.h or hopper.h, and what it takes after the operands.
_INSTRUCTIONS = {
    r"setp.ne.b32": "setp_ne",
    r"selp.u32": "selp",
    r"cvt.rna.tf32.f32": "cvt_tf32",
    r"cvt.rn.(b?f16)x2.f32": r"cvt_pair \1",
    r"prmt.b32": "prmt",
    r"lop3.b32": "lop3",
    r"(add|mul).f16x2": r"\1_halves",
    r"trap": "trap",
    r"bar.warp.sync": "sync_warp",
    r"bar(?:rier)?.sync": "named_barrier",
    r"prefetch.global.L2": "prefetch",
    r"prefetch.tensormap": "prefetch_map",
    r"elect.sync": "elect",
    r"(st|ld).global.cg.v4.[fs]32": r"\1_quad",
    r"ld.acquire.gpu.global.u32": "ld_word",
    r"atom(?:.(?:acq_rel|acquire|relaxed).gpu)?.global.(add|cas).[ub]32": r"atom_\1",
    r"stmatrix.sync.aligned.m8n8.x4.trans.shared.b16": "stmatrix_transposed",
    r"shfl.sync.idx.b32": "shfl_idx",
    r"cp.async.c[ag].shared.global": "cp_async",
    r"cp.async.commit_group": "cp_async_commit",
    r"cp.async.wait_group": "cp_async_wait",
    r"ldmatrix.sync.aligned.m8n8.x(\d).shared.b16": r"ldmatrix \1 0",
    r"ldmatrix.sync.aligned.m8n8.x(\d).trans.shared.b16": r"ldmatrix \1 1",
    r"mbarrier.init.shared::cta.b64": "mbarrier_init",
    r"mbarrier.arrive.shared::cta.b64": "mbarrier_arrive 0",
    r"mbarrier.arrive.expect_tx.shared::cta.b64": "mbarrier_arrive 1",
    r"mbarrier.try_wait.parity.shared::cta.b64": "mbarrier_try_wait",
    r"nanosleep.u32|membar.gl": "sleep",  # work-groups run one by one here
    r"fence.proxy.async.shared::cta": "fence_proxy_async",
    r"mov.b64": "mov",
    r"cvta.param.u64": "cvta_param",
    r"cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes": "load_box",
    r"cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes": "load_bytes",
    r"cp.async.bulk.tensor.3d.global.shared::cta.bulk_group": "store_box",
    r"cp.async.bulk.commit_group": "bulk_commit",
    r"cp.async.bulk.wait_group(?:.read)?": "bulk_wait",
    r"wgmma.(fence|commit|wait)(?:_group)?.sync.aligned": r"wgmma_\1",
    r"wgmma.mma_async.sync.aligned.m64n(\d+)k(\d+).[fs]32.(\w+).\3": r"wgmma \1 \2 \3",
    r"setmaxnreg.(?:inc|dec).sync.aligned.u32": "setmaxnreg",
}
_ASM = re.compile(r'\basm(?: volatile)?\("([^"]*)"([^;]*)\);')
_OPERAND = re.compile(r'"([=+]?)(\w)"\(([^"]*)\)')
_TYPES = {"r": "uint", "n": "ulong", "l": "ulong", "f": "float", "d": "double"}


def modelled(code):
    prototypes = set()

    def call(statement, operands):
        opcode, _, rest = statement.partition(" ")
        name, *constants = _look_up(opcode).split()
        name += "_from_registers" * (name == "wgmma" and "}, {" in rest)
        prototypes.add(f"void ptx_{name}(ulong *{', int' * len(constants)});\n")
        places = ", ".join(_place(token, operands) for token in re.findall(r"[-%\w]+", rest))
        arguments = [f"OPERANDS({places})" if places else "0", *map(str.upper, constants)]
        return f"ptx_{name}({', '.join(arguments)});"

    def block(asm):
        operands = [
            f"PLACE_OF({value})" if written else f"VALUE({_TYPES[kind]}, {value})"
            for written, kind, value in _OPERAND.findall(asm[2])
        ]
        statements = [part.strip(" {}") for part in asm[1].replace(MARKER, "").split(";")]
        lines = [
            f"uint {each.split()[-1]};" if each.startswith(".reg .pred") else call(each, operands)
            for each in filter(None, statements)
        ]
        # One statement, since it may be the body of an `if` that has an `else`.
        return f"do {{ {' '.join(lines)} }} while (0);"

    body = _ASM.sub(block, re.sub(r'"\s*\n\s*"(?![=+]?\w"\()', "", code))  # C joins strings
    return "".join(sorted(prototypes)) + body


def _look_up(opcode):
    if opcode in rows.IN_REGISTERS:
        return rows.function(opcode).removeprefix("ptx_")
    for pattern, function in _INSTRUCTIONS.items():
        if found := re.fullmatch(pattern, opcode):
            return found.expand(function)
    raise NotImplementedError(f"the model has no {opcode}")


def _place(token, operands):
    if token.startswith("%"):
        return operands[int(token[1:])]
    if token.startswith("gemm_param_"):
        return f"VALUE(ulong, place_of_argument({token.rpartition('_')[2]}))"
    if token == "_":
        return "0"
    return f"PLACE_OF({token})" if token.isidentifier() else f"VALUE(long, {token})"
