<%inherit file="lines.cl.mako"/>\
<%! from clmatmul.plan.emulation.verdicts import SQUARE, Branch %>\
<%block name="about">\
// Decides for each square of C whether it may be emulated. It may if, in every element, what
// scaling cuts off is surely small beside that element of |A| @ |B|. For a row a and a column b,
// the losses in a cost at most the smaller of these, and the same holds for b:
//   1. the share CUT_OFF / (the least nonzero |a|) of |a| . |b|;
//   2. CUT_OFF x (the sum of |b|), or (all the losses in a) x (the largest |b|).
// The second needs a lower bound on |a| . |b|, from the lines' statistics or from a sample of terms.
</%block>
<%include file="findings.cl.mako" args="lines=report_lines"/>
<%include file="../lib/count.cl.mako"/>

<% unroll = "" if work_items >= 64 else 1 %>\
<% outputs = "verdict" + ", marks, marked, marked_view.cols" * has_marks %>\
% if has_marks:
#define MEND ${int(Branch.MEND)}
% endif
#define FALL_BACK ${int(Branch.FALL_BACK)}
#define SQUARE ${SQUARE}
#define SIDE ${round(work_items**0.5)}  // work-items
#define TILE (SQUARE / SIDE)  // the side of each one's part
#define STEPS 32  // of K, in a round of sampling
#define PITCH (SQUARE + 8)  // padded to spread the steps over the banks
#define MOST_ROUNDS(depth) max(8, (depth) / (${scheme.sampling} * STEPS))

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

typedef struct {
    Line rows[SQUARE], cols[SQUARE];
    float of_rows[STEPS][PITCH] __attribute__((aligned(16))), of_cols[STEPS][PITCH];
    int rounds_wanted, is_hopeless, is_too_late;
} Sampling;

// What each element of this work-item's tile needs. It also says whether sampling can find that.
INLINE void set_needs(float lack[TILE][TILE], local Sampling *s, int depth) {
    const int down = get_local_id(0) / SIDE * TILE, right = get_local_id(0) % SIDE * TILE;
    const float hope = 4 * STEPS * MOST_ROUNDS(depth);  // in terms of the mean size
    bool wants = false, despairs = false;
    #pragma unroll ${unroll}
    for (int i = 0; i < TILE * TILE; i++) {
        const Line row = s->rows[down + i / TILE], col = s->cols[right + i % TILE];
        const float needed = lack[i / TILE][i % TILE] = need(row, col);
        wants |= needed > 0;
        despairs |= needed > hope * row.mean * col.mean;
    }
    if (wants) atomic_max(&s->rounds_wanted, 1);
    if (despairs) atomic_max(&s->is_hopeless, 1);
}

// Returns whether any element still lacks something.
INLINE bool add_round(float lack[TILE][TILE], local const Sampling *s) {
    const int down = get_local_id(0) / SIDE * TILE, right = get_local_id(0) % SIDE * TILE;
    #pragma unroll 4
    for (int step = 0; step < STEPS; step++)
        #pragma unroll ${unroll}
        for (int i = 0; i < TILE * TILE; i++)
            lack[i / TILE][i % TILE] -=
                s->of_rows[step][down + i / TILE] * s->of_cols[step][right + i % TILE];
    float largest = 0;
    #pragma unroll ${unroll}
    for (int i = 0; i < TILE * TILE; i++) largest = fmax(largest, lack[i / TILE][i % TILE]);
    return largest > 0;
}

% if has_marks:
// The count of the marked squares follows the verdict.
INLINE void judge(int square, bool fails, global int *verdict, global int *marks, global int *marked,
                  int most_marks) {
    marks[square] = fails;
    if (fails) {
        const int place = atomic_inc(verdict + 1);
        if (place < most_marks) marked[place] = square;
        atomic_max(verdict, place < most_marks ? MEND : FALL_BACK);
    }
}
% else:
// This product is too short for mending to pay.
INLINE void judge(int square, bool fails, global int *verdict) {
    if (fails) atomic_max(verdict, FALL_BACK);
}
% endif

// The work-groups take the squares in turn. Each work-item first looks at one by itself, and the
// whole group then samples those that are in doubt.
kernel __attribute__((reqd_work_group_size(WORK_ITEMS, 1, 1)))
void guard(global const a_source *restrict a, const View a_view,
           global const b_source *restrict b, const View b_view,
           global const float *restrict of_a, const View of_a_view,
           global const float *restrict of_b, const View of_b_view,
           global int *restrict verdict, const View verdict_view${"," if has_marks else ") {"}
% if has_marks:
           global int *restrict marks, const View marks_view,
           global int *restrict marked, const View marked_view) {
% endif
    local Sampling s;
    local int2 doubts[WORK_ITEMS];  // the steps where both operands have terms, or none
    View c_view = a_view;
    c_view.rows = a_view.cols, c_view.cols = b_view.cols;
    const int id = get_local_id(0), depth = a_view.rows, squares = count_blocks(c_view, SQUARE, SQUARE);
    const int group = get_group_id(0), groups = get_num_groups(0);
    const int turns = (squares - group - 1) / groups + 1;
    verdict += verdict_view.offset;

    if (id < turns) {
        const Block block = block_at(group + id * groups, c_view, SQUARE, SQUARE, 1);
        const Findings in_a = worst_of(REPORTS(of_a, of_a_view, block.matrix), block.row, c_view.rows);
        const Findings in_b = worst_of(REPORTS(of_b, of_b_view, block.matrix), block.col, c_view.cols);
        const int first = depth - fmin(in_a.REST, in_b.REST), end = fmin(in_a.END, in_b.END);
        const bool fails = in_a.UNFIT != 0 || in_b.UNFIT != 0;
        judge(group + id * groups, fails, ${outputs});
        doubts[id] = fails || is_plainly_safe(in_a, in_b, depth) ? (int2)0 : (int2)(first, end);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    // Any part of a sum of magnitudes bounds it from below. So add up terms, spread over those
    // steps, until each element has what it needs.
    for (int turn = 0; turn < turns; turn++) {
        const int first = doubts[turn].x, all_rounds = (doubts[turn].y - first + STEPS - 1) / STEPS;
        if (all_rounds <= 0) continue;
        const Block block = block_at(group + turn * groups, c_view, SQUARE, SQUARE, 1);
        for (int i = id; i < SQUARE; i += WORK_ITEMS) {
            s.rows[i] = line_at(REPORTS(of_a, of_a_view, block.matrix), block.row + i, c_view.rows);
            s.cols[i] = line_at(REPORTS(of_b, of_b_view, block.matrix), block.col + i, c_view.cols);
        }
        if (id == 0) {
            s.rounds_wanted = s.is_hopeless = 0;
            s.is_too_late = atomic_add(verdict, 0) == FALL_BACK;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (s.is_too_late) break;
        float lack[TILE][TILE];
        set_needs(lack, &s, depth);
        barrier(CLK_LOCAL_MEM_FENCE);

        const int rounds = s.is_hopeless ? 0 : min(all_rounds, MOST_ROUNDS(depth));
        int round = 0;
        for (; round < min(s.rounds_wanted, rounds); round++) {
            const int k = first + round * all_rounds / rounds * STEPS;
            sample_a(s.of_rows, s.rows, A_MATRIX(a, a_view, block.matrix), a_view, block.row, k);
            sample_b(s.of_cols, s.cols, B_MATRIX(b, b_view, block.matrix), b_view, block.col, k);
            barrier(CLK_LOCAL_MEM_FENCE);
            if (add_round(lack, &s)) atomic_max(&s.rounds_wanted, round + 2);
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        const bool fails = round < s.rounds_wanted;
        if (id == turn) judge(group + turn * groups, fails, ${outputs});
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
