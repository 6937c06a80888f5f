<%inherit file="lines.cl.mako"/>\
<%! from clmatmul.plan.emulation.verdicts import SQUARE, Branch %>\
<%block name="about">\
// Each work-group decides whether one square of C may be emulated. It may if, in every element,
// what scaling cuts off is surely small beside that element of |A| @ |B|. See docs/emulation.md.
</%block>
<%include file="findings.cl.mako" args="lines=report_lines"/>

#define SQUARE ${SQUARE}
#define SIDE ${round(work_items**0.5)}  // work-items
#define TILE (SQUARE / SIDE)  // the side of each one's part
#define STEPS 16  // of K, in a round of sampling
#define PITCH (SQUARE + 8)  // padded to spread the steps over the banks
#define MOST_ROUNDS(depth) max(16, (depth) / (${scheme.sampling} * STEPS))

INLINE Findings worst_of(global const Report *reports, int first, int lines) {
    Findings worst = 0;
    #pragma unroll
    for (int i = 0; i < SQUARE; i += REPORT_LINES)
        worst = fmax(worst, reports[min(first + i, lines - 1) / REPORT_LINES].worst);
    return worst;
}

// Whether the square passes wherever its zeros and its small elements lie. Dense data does.
INLINE bool is_plainly_safe(const Findings a, const Findings b, float depth) {
    // No term loses a larger share than its factors do.
    float of_a = a.LOSS_OVER_LEAST, of_b = b.LOSS_OVER_LEAST;

    // Small elements may lose all their digits, if enough large terms stand beside them. At least
    // `terms` are not zero, and their sum is at least `terms` times their geometric mean.
    const float terms = depth - a.ZEROS - b.ZEROS;
    if (terms > 0) {
        const float over_least_sum = exp2((a.PEAK * b.ZEROS + b.PEAK * a.ZEROS) / terms) / terms;
        of_a = fmin(of_a, a.LOSS_OVER_MEAN * (b.TOTAL * over_least_sum));
        of_b = fmin(of_b, b.LOSS_OVER_MEAN * (a.TOTAL * over_least_sum));
    }
    return of_a + of_b <= MOST_LOSS;
}

// Lines past the edge repeat the last one.
INLINE Line line_at(global const Report *reports, int line, int lines) {
    line = min(line, lines - 1);
    return reports[line / REPORT_LINES].lines[line % REPORT_LINES];
}

// What this element of |A| @ |B| must reach, with a hundredth to spare for rounding.
INLINE float need(const Line a, const Line b) {
    const float lost =
        fmin(CUT_OFF * b.total, a.lost * b.largest) + fmin(CUT_OFF * a.total, b.lost * a.largest);
    const bool has_terms = max(a.first, b.first) < min(a.end, b.end);
    return has_terms && lost > 0 ? 1.01f * lost / (MOST_LOSS - a.share - b.share) : 0;
}
% for name in "ab":
<% NAME = name.upper() %>
// The scaled magnitudes of one round.
INLINE void sample_${name}(local float slab[STEPS][PITCH], local const Line *lines,
                     global const ${name}_source *from, const View view, int first, int k) {
    const int id = get_local_id(0), lane = ${NAME}_LANE(id);
    #pragma unroll 1
    for (int line = ${NAME}_LINE(id); line < SQUARE; line += LINES) {
        element x[STEPS / LANES];
        read_${name}(x, STEPS / LANES, from, view, min(first + line, view.cols - 1), k + lane, LANES);
        const element scale = power_of_two(lines[line].shift);
        #pragma unroll
        for (int i = 0; i < STEPS / LANES; i++) slab[lane + i * LANES][line] = fabs(x[i] * scale);
    }
}
% endfor

kernel __attribute__((reqd_work_group_size(WORK_ITEMS, 1, 1)))
void guard(global const a_source *restrict a, const View a_view,
           global const b_source *restrict b, const View b_view,
           global const float *restrict of_a, const View of_a_view,
           global const float *restrict of_b, const View of_b_view,
           global int *restrict verdict, const View verdict_view,
% if has_marks:
           global int *restrict marks, const View marks_view,
% endif
           const int most_marks) {
    local Line rows[SQUARE], cols[SQUARE];
    local float of_rows[STEPS][PITCH] __attribute__((aligned(16)));
    local float of_cols[STEPS][PITCH] __attribute__((aligned(16)));
    local int rounds_wanted, is_hopeless;
    const View c_view = {.rows = a_view.cols, .cols = b_view.cols};
    const Block block = block_at(get_group_id(0), c_view, SQUARE, SQUARE, 1);
    const int id = get_local_id(0), depth = a_view.rows;
    global const Report *a_reports = REPORTS(of_a, of_a_view, block.matrix);
    global const Report *b_reports = REPORTS(of_b, of_b_view, block.matrix);
    global int *count = verdict + verdict_view.offset + 1;

    const Findings in_a = worst_of(a_reports, block.row, c_view.rows);
    const Findings in_b = worst_of(b_reports, block.col, c_view.cols);
    const int first = depth - (int)fmin(in_a.REST, in_b.REST), end = fmin(in_a.END, in_b.END);
    bool fails = in_a.UNFIT != 0 || in_b.UNFIT != 0;
    if (!fails && first < end && !is_plainly_safe(in_a, in_b, depth)) {
        // Any part of a sum of magnitudes bounds it from below. So add up terms until each element
        // has what it needs. They are spread over the steps where both operands have any.
        for (int i = id; i < SQUARE; i += WORK_ITEMS) {
            rows[i] = line_at(a_reports, block.row + i, c_view.rows);
            cols[i] = line_at(b_reports, block.col + i, c_view.cols);
        }
        if (id == 0) {
            rounds_wanted = 0;
            is_hopeless = atomic_add(count, 0) > most_marks;  // then all falls back anyway
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        const int down = id / SIDE * TILE, right = id % SIDE * TILE;
        const int all_rounds = (end - first + STEPS - 1) / STEPS;
        const int rounds = min(all_rounds, MOST_ROUNDS(depth));
        const float hope = 4 * STEPS * MOST_ROUNDS(depth);  // in terms of the mean size
        float lack[TILE][TILE];
        bool wants = false, despairs = false;
        #pragma unroll ${"" if work_items >= 64 else 1}
        for (int i = 0; i < TILE * TILE; i++) {
            const Line row = rows[down + i / TILE], col = cols[right + i % TILE];
            const float needed = lack[i / TILE][i % TILE] = need(row, col);
            wants |= needed > 0;
            despairs |= needed > hope * row.mean * col.mean;
        }
        if (wants) rounds_wanted = 1;
        if (despairs) is_hopeless = 1;
        barrier(CLK_LOCAL_MEM_FENCE);

        int round = 0;
        for (const int most = is_hopeless ? 0 : rounds; round < min(rounds_wanted, most); round++) {
            const int k = first + round * all_rounds / rounds * STEPS;
            sample_a(of_rows, rows, A_MATRIX(a, a_view, block.matrix), a_view, block.row, k);
            sample_b(of_cols, cols, B_MATRIX(b, b_view, block.matrix), b_view, block.col, k);
            barrier(CLK_LOCAL_MEM_FENCE);
            #pragma unroll 4
            for (int step = 0; step < STEPS; step++)
                #pragma unroll ${"" if work_items >= 64 else 1}
                for (int i = 0; i < TILE * TILE; i++)
                    lack[i / TILE][i % TILE] -=
                        of_rows[step][down + i / TILE] * of_cols[step][right + i % TILE];
            float largest = 0;
            #pragma unroll ${"" if work_items >= 64 else 1}
            for (int i = 0; i < TILE * TILE; i++) largest = fmax(largest, lack[i / TILE][i % TILE]);
            if (largest > 0) rounds_wanted = round + 2;
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        fails = round < rounds_wanted;
    }

    if (id == 0) {
% if has_marks:
        marks[get_group_id(0)] = fails;
% endif
        if (fails)
            atomic_max(verdict + verdict_view.offset,
                       atomic_inc(count) < most_marks ? ${int(Branch.MEND)} : ${int(Branch.FALL_BACK)});  // mend, or fall back
    }
}
