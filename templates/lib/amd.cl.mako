<%
    builtin, kind = strategy.builtin, vector_of(precision.sums.c_name, 256 // strategy.wave)
    if strategy.fragment_pieces > 1:
        operands = ["(ushort16)({0}[0], {0}[1])"]
    else:
        operands = ["{0}[0]." + part for part in builtin.parts(dtype)]
%>\
% if instruction == "mfma":
// CDNA's matrix instruction. A wave of 64 multiplies 16 rows by 16 columns, and each quarter of its
// lanes supplies another piece of K.
% else:
// RDNA's matrix instruction. A wave of 32 multiplies 16 rows by 16 columns. On RDNA 4 each half of
// its lanes supplies half of K; on RDNA 3 both must supply all of it.
% endif
#define STEP_PIECES ${strategy.step_pieces}  // in one step of K
#define FRAGMENT_PIECES ${strategy.fragment_pieces}  // of those, for one lane
typedef ${kind} Sums;

INLINE int piece_of_fragment(int lane) {
    return ${"lane / SQUARE" if strategy.step_pieces > strategy.fragment_pieces else 0};
}

INLINE Sums multiply_add(const Piece a[FRAGMENT_PIECES], const Piece b[FRAGMENT_PIECES], Sums sums) {
% for operand in operands:
<% a, b = (f"as_{builtin.operand}({operand.format(name)})" for name in "ab") %>\
    sums = ${builtin.call(a, b, "sums")};
% endfor
    return sums;
}
