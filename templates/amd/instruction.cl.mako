<%
    builtin, kind = strategy.opcode, vector_of(precision.sums.c_name, 256 // strategy.wave)
    if strategy.fragment_pieces > 1:
        operands = ["(ushort16)({0}[0], {0}[1])"]
    else:
        operands = ["{0}[0]." + part for part in strategy.piece_parts]
    if strategy.fragments_in_step > 1:
        operands.append(operands[0].replace("{0}", "low_{0}"))
    # Of halves, the first operand is high and the second low. The small products go first.
    pairs = [(1, 0), (0, 1), (0, 0)] if precision.has_halves else [(i, i) for i in range(len(operands))]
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

INLINE Sums multiply_add(const Piece a[FRAGMENT_PIECES], const Piece b[FRAGMENT_PIECES], ${"const Piece *low_a, const Piece *low_b, " * (strategy.fragments_in_step > 1)}Sums sums) {
<% to = "run" if precision.has_halves else "sums" %>\
% if precision.has_halves:
    Sums run = 0;  // apart from the large sums, whose rounding would drown the low halves
% endif
% for pair in pairs:
<% a, b = (f"as_{builtin.operand}({operands[i].format(name)})" for i, name in zip(pair, "ab")) %>\
    ${to} = ${builtin.call(a, b, to)};
% endfor
    return sums${" + run" if precision.has_halves else ""};
}
