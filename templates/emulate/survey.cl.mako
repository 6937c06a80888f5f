<%inherit file="lines.cl.mako"/>\
<%! import numpy as np %>\
<%block name="about">\
// The first step of an emulated product. It chooses a power of two to scale each line of A and B
// by, and tells the guard how wide a range the lines hold.
</%block>
<% facts = np.finfo(scheme.wide.numpy) %>
<%include file="findings.cl.mako" args="lines=work_items // lanes"/>
<%include file="../lib/count.cl.mako"/>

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

INLINE element above(uint bits) {
    return ${"as_double((ulong)(bits + 1) << 32)" if scheme.planes else "as_float(bits + 1)"};
}

typedef struct {
    element total${", squares" if scheme.planes else ""};
    uint largest, below_least;  // as upper bits. The second is 1 too small, so that 0 wraps to the top.
    // The rest is of the elements that are not zero.
    uint count, logarithms;
    int first, end;  // steps of K
} Tally;
#define NOTHING {.below_least = UINT_MAX, .first = INT_MAX}
#define AT_ONCE ${64 // scheme.wide.size // (2 if any(each.expansion for each in operands) else 1)}  // loads, to wait for memory once

// Of the elements at k, k + LANES and so on.
INLINE void add_elements(Tally *to, const element x[AT_ONCE], int k) {
    uint nonzero = 0;  // a bit for each
    #pragma unroll
    for (int i = 0; i < AT_ONCE; i++) {
        const uint bits = upper_bits(fabs(x[i])) & 0x7fffffff;
        to->total += fabs(x[i]);
% if scheme.planes:
        to->squares += x[i] * x[i];
% endif
        to->largest = max(to->largest, bits);
        to->below_least = min(to->below_least, bits - 1);
        to->logarithms += bits >> (FRACTION_BITS - KEPT_BITS);
        if (bits) nonzero |= 1 << i;
    }
    if (nonzero) {
        to->count += popcount(nonzero);
        to->first = min(to->first, k + (31 - (int)clz(nonzero & -nonzero)) * LANES);
        to->end = k + (31 - clz(nonzero)) * LANES + 1;
    }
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
    to->first = min(to->first, more.first);
    to->end = max(to->end, more.end);
}

INLINE Findings judge(const Tally tally, int depth, Line *line) {
    Findings found = 0;
    const int exponent = (int)(tally.largest >> FRACTION_BITS) - BIAS;
    if (exponent < ${scheme.exponents.start} || exponent >= ${scheme.exponents.stop}) {
        found.UNFIT = tally.largest != 0;
        return found;
    }
% if scheme.moduli:
    // As long as it may be, so that the remainders still tell all dot products apart.
    const int shift = ilogb(${scheme.moduli.longest_line.hex()} / sqrt(tally.squares));
% else:
    const int shift = 14 - exponent;  // the largest element then fits a float16, also rounded up
% endif
    const bool has_subnormals = tally.below_least + 1 < 1 << FRACTION_BITS;

    // These three are logarithms.
    const float mean = (float)tally.logarithms / tally.count / (1 << KEPT_BITS) - BIAS;
    const float loss = ${float(np.log2(cut_off))}f - shift;
    const float least = has_subnormals ? -INFINITY : LOG2(tally.below_least + 1);
    found.ZEROS = has_subnormals ? depth : depth - tally.count;  // their bits would flatter the mean
    found.PEAK = LOG2(tally.largest) - mean;
    found.TOTAL = (float)ldexp(tally.total, -exponent) * exp2(exponent - mean);
    found.LOSS_OVER_MEAN = exp2(loss - mean);
    found.LOSS_OVER_LEAST = exp2(loss - least);

    if (found.LOSS_OVER_LEAST <= MOST_LOSS / 2) line->share = found.LOSS_OVER_LEAST;
    else line->lost = CUT_OFF * tally.count;
    line->largest = above(tally.largest) * power_of_two(shift);
    line->total = tally.total * power_of_two(shift);
    line->mean = exp2(mean + shift);
% if scheme.is_complex:
    // Each part of a complex number meets both parts of the other.
% endif
    line->first = tally.first${" & -2" * scheme.is_complex};
    line->end = ${"(tally.end + 1) & -2" if scheme.is_complex else "tally.end"};
    line->shift = shift;
    found.REST = depth - line->first;
    found.END = line->end;
    return found;
}
% for name in "ab":
<% NAME = name.upper() %>
// Tallies this work-item's share of a line.
INLINE void tally_${name}(local Tally tallies[LANES][LINES], global const ${name}_source *from,
                    const View view, const Block block) {
    const int id = get_local_id(0), line = min(block.col + ${NAME}_LINE(id), view.cols - 1);
    from = ${NAME}_MATRIX(from, view, block.matrix);
    Tally tally = NOTHING;
    for (int k = ${NAME}_LANE(id); k < view.rows; k += AT_ONCE * LANES) {
        element x[AT_ONCE];
        read_${name}(x, AT_ONCE, from, view, line, k, LANES);
        add_elements(&tally, x, k);
    }
    tallies[${NAME}_LANE(id)][${NAME}_LINE(id)] = tally;
}
  % if scheme.planes:

// Adds up what this work-item's share really loses, if the line is `wanted`.
INLINE void weigh_${name}(local float losses[LANES][LINES], local const Line *lines, local const int *wanted,
                    global const ${name}_source *from, const View view, const Block block) {
    const int id = get_local_id(0), line = ${NAME}_LINE(id), end = wanted[line] ? lines[line].end : 0;
    from = ${NAME}_MATRIX(from, view, block.matrix);
    const element scale = power_of_two(lines[line].shift);
    element lost = 0;
    for (int k = ${NAME}_LANE(id); k < end; k += AT_ONCE * LANES) {
        element x[AT_ONCE];
        read_${name}(x, AT_ONCE, from, view, block.col + line, k, LANES);
        #pragma unroll
        for (int i = 0; i < AT_ONCE; i++) lost += fabs(x[i] * scale - rint(x[i] * scale));
    }
    losses[${NAME}_LANE(id)][line] = lost;
}
  % endif
% endfor

// The first work-groups take a, and the others b.
kernel __attribute__((reqd_work_group_size(WORK_ITEMS, 1, 1)))
void survey(global const a_source *restrict a, const View a_view,
            global const b_source *restrict b, const View b_view,
            global element *restrict a_scales, const View a_scales_view,
            global element *restrict b_scales, const View b_scales_view,
            global float *restrict of_a, const View of_a_view,
            global float *restrict of_b, const View of_b_view,
            global int *restrict verdict, const View verdict_view) {
    local Tally tallies[LANES][LINES];
    local Findings of_lines[LINES];
    local Line lines[LINES];
    const uint a_groups = count_blocks(a_scales_view, 1, LINES);
    const bool is_a = get_group_id(0) < a_groups;
    const View scales_view = is_a ? a_scales_view : b_scales_view;
    const Block block = block_at(get_group_id(0) - (is_a ? 0 : a_groups), scales_view, 1, LINES, 1);
    if (is_a) tally_a(tallies, a, a_view, block);
    else tally_b(tallies, b, b_view, block);
    barrier(CLK_LOCAL_MEM_FENCE);

    const int id = get_local_id(0);
% if scheme.planes:
    local int wanted[LINES];
% endif
    if (id < LINES) {
        Tally tally = tallies[0][id];
        #pragma unroll 4
        for (int i = 1; i < LANES; i++) add(&tally, tallies[i][id]);
        Line line = {0};
        Findings found = 0;
        if (block.col + id < scales_view.cols) {
            found = judge(tally, a_view.rows, &line);
            (is_a ? a_scales : b_scales)[start_of(scales_view, block.matrix) + block.col + id] =
                power_of_two(-line.shift);
        }
        of_lines[id] = found;
        lines[id] = line;
% if scheme.planes:
        // The loss of a far smaller element could underflow.
        wanted[id] = line.lost > 0 && found.ZEROS > a_view.rows / 8 && found.LOSS_OVER_LEAST < 0x1p30f;
% endif
    }
    barrier(CLK_LOCAL_MEM_FENCE);
% if scheme.planes:

    // With many zeros the guard must sample terms. Few elements lose anything, so a second look at
    // the line spares it most of that.
    local float losses[LANES][LINES];
    if (is_a) weigh_a(losses, lines, wanted, a, a_view, block);
    else weigh_b(losses, lines, wanted, b, b_view, block);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id < LINES && wanted[id]) {
        lines[id].lost = 0;
        for (int i = 0; i < LANES; i++) lines[id].lost += losses[i][id];
    }
% endif

    global Report *report = block.col / LINES
        + (is_a ? REPORTS(of_a, of_a_view, block.matrix) : REPORTS(of_b, of_b_view, block.matrix));
    if (id < LINES) report->lines[id] = lines[id];
    if (id == 0) {
        Findings worst = 0;
        for (int i = 0; i < LINES; i++) worst = fmax(worst, of_lines[i]);
        report->worst = worst;
    }
    if (get_global_id(0) == 0) vstore2((int2)0, 0, verdict + verdict_view.offset);  // for the guard
}
