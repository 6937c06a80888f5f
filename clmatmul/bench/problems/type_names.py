"""The names that other programs give to element types, and the precision that they add up to."""

import re
from collections.abc import Mapping

from clmatmul.core.precisions import PRECISIONS, Precision, every_precision

# int32 is only ever the type of sums and results. The letters are BLAS's.
ALIASES = {
    "float32": "f32 fp32 32f 32 float single s sgemm",
    "float64": "f64 fp64 64f 64 double d dgemm",
    "float16": "f16 fp16 16f half h hgemm",
    "bfloat16": "bf16 16bf bfloat",
    "tf32": "tfloat32 tensorfloat32 xf32 32ffasttf32",
    "complex64": "f32c cf32 c32f cfloat complexfloat c cgemm",
    "complex128": "f64c cf64 c64f cdouble complexdouble z zgemm",
    "int8": "i8 s8 8i",
    "int32": "i32 s32 32i int",
    "float8_e4m3": "e4m3 e4m3fn float8e4m3fn fp8e4m3 8fe4m3",
    "float8_e5m2": "e5m2 fp8e5m2 8fe5m2",
}
# As in torch.float16, np.float16, CUDA_R_16F, rocblas_datatype_f16_r and hipBLASLt's c_f32_r.
AFFIXES = re.compile(
    r"^(.*(\.|::)k?|(cuda|hip)_(r_)?|(cu|hip)blas(lt)?_compute_|rocblas_datatype_|c_(?=x?[fi])|_+)"
    r"|_[rt]$"
)
SOME_TYPE = re.compile(r"((mx|nv)?(b?f|fp|b?float)|u?int|[ius]|complex|e)(4|6|8|16|32|64).*|8|16")


def _plain(text: str) -> str:
    return re.sub(r"[-_\s]", "", AFFIXES.sub("", text.lower()))


_NAMES = {
    _plain(alias): name
    for name in (*ALIASES, *PRECISIONS)
    for alias in (name, *ALIASES.get(name, "").split())
}


def type_name(text: str) -> str | None:
    """Our name for it; or the text, if it is some other type; or None, if it is no type."""
    plain = _plain(text)
    return _NAMES.get(plain, text if SOME_TYPE.fullmatch(plain) else None)


def precision_of(types: Mapping[str, str]) -> Precision:
    """From the type of any of "A", "B", "C", "D" (the result, if it is apart from C) and "sums"."""
    name = next(types[part] for part in (*"ABCD", "sums") if part in types)
    if name not in PRECISIONS:
        raise ValueError(f"the type {name[:40]!r} is not one of {', '.join(PRECISIONS)}")
    if set(types.values()) == {name} and not ("sums" in types and len(types) > 1):
        return PRECISIONS[name]
    for each in every_precision():
        inputs, result = {each.name, each.inputs.name}, {each.result.name}
        sums = {each.sums.name, each.name if each.rounds_inputs else each.sums.real.name}
        allowed = {"A": inputs, "B": inputs, "C": result, "D": result, "sums": sums}
        if all(found in allowed[part] for part, found in types.items()):
            return each
    mix = ", ".join(f"{part} in {found[:40]}" for part, found in types.items())
    raise ValueError(f"no dtype has {mix}")
