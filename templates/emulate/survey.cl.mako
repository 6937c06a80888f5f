<%inherit file="lines.cl.mako"/>\
<%!
    import numpy as np
    from clmatmul.strategies.emulated.moduli import LONGEST_LINE
%>\
<%block name="about">\
// The first step of an emulated product. It chooses a power of two to scale each line by, and
// tells the guard how wide a range the lines hold.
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
    const Tally tally = {fabs(x)${", x * x" if scheme.planes else ""}, bits, bits - 1, is_normal, is_normal ? bits >> (FRACTION_BITS - KEPT_BITS) : 0};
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
    const float least = line.below_least + 1 < 1 << FRACTION_BITS ? -INFINITY : LOG2(line.below_least + 1);
    found.ZEROS = depth - line.count;
    found.PEAK = LOG2(line.largest) - mean;
    found.TOTAL = (float)ldexp(line.total, -exponent) * exp2(exponent - mean);
    found.LOSS_OVER_MEAN = exp2(loss - mean);
    found.LOSS_OVER_LEAST = exp2(loss - least);
    return found;
}

#define AT_ONCE ${64 // scheme.wide.size}  // loads, to wait for memory once
kernel __attribute__((reqd_work_group_size(WORK_ITEMS, 1, 1)))
void survey(global const source *restrict from, const View from_view,
            global element *restrict scales, const View scales_view,
            global Findings *restrict findings, const View findings_view) {
    local Tally tallies[LANES][LINES];
    local Findings of_lines[LINES];
    const Block block = block_at(get_group_id(0), scales_view, 1, LINES, 1);
    const int id = get_local_id(0), lane = LANE_OF(id), line = min(block.col + LINE_OF(id), from_view.cols - 1);
    from = MATRIX_AT(from, from_view, block.matrix);

    Tally tally = tally_of(0);
    for (int k = lane; k < from_view.rows; k += AT_ONCE * LANES) {
        element x[AT_ONCE];
        read_line(x, AT_ONCE, from, from_view, line, k, LANES);
        #pragma unroll
        for (int i = 0; i < AT_ONCE; i++) add(&tally, tally_of(x[i]));
    }
    tallies[lane][LINE_OF(id)] = tally;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (id < LINES) {
        tally = tallies[0][id];
        #pragma unroll 4
        for (int i = 1; i < LANES; i++) add(&tally, tallies[i][id]);
        global element *scale = scales + start_of(scales_view, block.matrix) + block.col + id;
        of_lines[id] = block.col + id < from_view.cols ? judge(tally, from_view.rows, scale) : (Findings)0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    if (id == 0) {
        Findings worst = 0;
        for (int i = 0; i < LINES; i++) worst = fmax(worst, of_lines[i]);
        findings[get_group_id(0)] = worst;
    }
}
