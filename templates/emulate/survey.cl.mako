<%inherit file="lines.cl.mako"/>\
<%!
    import numpy as np
    from clmatmul.plan.emulation.moduli import LONGEST_LINE
%>\
<%block name="about">\
// The first step of an emulated product. It chooses a power of two to scale each line of A and B
// by, and tells the guard how wide a range the lines hold.
</%block>
<% facts = np.finfo(scheme.wide.numpy) %>
<%include file="findings.cl.mako"/>

// The upper 32 bits of a magnitude, read as a whole number, are its logarithm or a little less.
#define FRACTION_BITS ${facts.nmant % 32}
#define BIAS ${facts.maxexp - 1}
#define KEPT_BITS 5  // of the fraction, in a sum of logarithms
#define LOG2(bits) ((float)((int)(bits) - (BIAS << FRACTION_BITS)) * (1.0f / (1 << FRACTION_BITS)))
INLINE uint upper_bits(element magnitude) {
% if scheme.planes:
    const ulong bits = as_ulong(magnitude);
    return max((uint)(bits >> 32), (uint)(bits != 0));
% else:
    return as_uint(magnitude);
% endif
}

typedef struct {
    element total${", squares" if scheme.planes else ""};
    uint largest, below_least;  // as upper bits. The second is 1 too small, so that 0 wraps to the top.
    uint count, logarithms;  // of the elements that are not zero or subnormal
} Tally;

INLINE Tally tally_of(element x) {
    const uint bits = upper_bits(fabs(x)) & 0x7fffffff, is_normal = bits >= 1 << FRACTION_BITS;
    const Tally tally = {fabs(x)${", x * x" if scheme.planes else ""}, bits, bits - 1, is_normal,
        is_normal ? bits >> (FRACTION_BITS - KEPT_BITS) : 0};
    return tally;
}

INLINE void add(Tally *to, const Tally more) {
    to->total += more.total;
% if scheme.planes:
    to->squares += more.squares;
% endif
    to->largest = max(to->largest, more.largest);
    to->below_least = min(to->below_least, more.below_least);
    to->count += more.count;
    to->logarithms += more.logarithms;
}

// Also sets what undoes the line's scaling.
INLINE Findings judge(const Tally line, int depth, global element *scale) {
    Findings found = 0;
    const int exponent = (int)(line.largest >> FRACTION_BITS) - BIAS;
    if (exponent < ${scheme.exponents.start} || exponent >= ${scheme.exponents.stop}) {
        found.UNFIT = line.largest != 0;
        *scale = 1;
        return found;
    }
% if scheme.planes:
    // As long as it may be, so that the remainders still tell all dot products apart.
    const int shift = ilogb(${LONGEST_LINE.hex()} / sqrt(line.squares));
% else:
    const int shift = 14 - exponent;  // the largest element then fits a float16, also rounded up
% endif
    *scale = ldexp((element)1, -shift);

    // These three are logarithms.
    const float mean = (float)line.logarithms / line.count / (1 << KEPT_BITS) - BIAS;
    const float loss = ${float(np.log2(cut_off))}f - shift;
    const float least = line.below_least + 1 < 1 << FRACTION_BITS ? -INFINITY
        : LOG2(line.below_least + 1);
    found.ZEROS = depth - line.count;
    found.PEAK = LOG2(line.largest) - mean;
    found.TOTAL = (float)ldexp(line.total, -exponent) * exp2(exponent - mean);
    found.LOSS_OVER_MEAN = exp2(loss - mean);
    found.LOSS_OVER_LEAST = exp2(loss - least);
    return found;
}

#define AT_ONCE ${64 // scheme.wide.size}  // loads, to wait for memory once
% for name in "ab":
<% NAME = name.upper() %>
// Tallies this work-item's share of a line.
INLINE void tally_${name}(local Tally tallies[LANES][LINES], global const ${name}_source *from,
                    const View view, const Block block) {
    const int id = get_local_id(0), line = min(block.col + ${NAME}_LINE(id), view.cols - 1);
    from = ${NAME}_MATRIX(from, view, block.matrix);
    Tally tally = tally_of(0);
    for (int k = ${NAME}_LANE(id); k < view.rows; k += AT_ONCE * LANES) {
        element x[AT_ONCE];
        read_${name}(x, AT_ONCE, from, view, line, k, LANES);
        #pragma unroll
        for (int i = 0; i < AT_ONCE; i++) add(&tally, tally_of(x[i]));
    }
    tallies[${NAME}_LANE(id)][${NAME}_LINE(id)] = tally;
}
% endfor

// The first work-groups take a, and the others b. Each leaves one row of findings.
kernel __attribute__((reqd_work_group_size(WORK_ITEMS, 1, 1)))
void survey(global const a_source *restrict a, const View a_view,
            global const b_source *restrict b, const View b_view,
            global element *restrict a_scales, const View a_scales_view,
            global element *restrict b_scales, const View b_scales_view,
            global Findings *restrict of_a, const View of_a_view,
            global Findings *restrict of_b, const View of_b_view) {
    local Tally tallies[LANES][LINES];
    local Findings of_lines[LINES];
    const bool is_a = get_group_id(0) < of_a_view.rows;
    const uint group = get_group_id(0) - (is_a ? 0 : of_a_view.rows);
    const View scales_view = is_a ? a_scales_view : b_scales_view;
    const Block block = block_at(group, scales_view, 1, LINES, 1);
    if (is_a) tally_a(tallies, a, a_view, block);
    else tally_b(tallies, b, b_view, block);
    barrier(CLK_LOCAL_MEM_FENCE);

    const int id = get_local_id(0);
    if (id < LINES) {
        Tally tally = tallies[0][id];
        #pragma unroll 4
        for (int i = 1; i < LANES; i++) add(&tally, tallies[i][id]);
        global element *scale = (is_a ? a_scales : b_scales)
            + start_of(scales_view, block.matrix) + block.col + id;
        of_lines[id] = block.col + id < scales_view.cols ? judge(tally, a_view.rows, scale)
            : (Findings)0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    if (id == 0) {
        Findings worst = 0;
        for (int i = 0; i < LINES; i++) worst = fmax(worst, of_lines[i]);
        (is_a ? of_a : of_b)[group] = worst;
    }
}
