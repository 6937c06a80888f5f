<%! from clmatmul.plan.emulation.schemes import MOST_LOSS %>\
// Decides whether a product may be emulated. It may if, in every element of C, what scaling cuts off
// is surely small beside that element of |A| @ |B|. docs/emulation.md has the reasoning.
#define INLINE static inline __attribute__((always_inline))
<%include file="../lib/view.cl.mako" args="unused={'start_of', 'Block', 'block_at'}"/>

<%include file="findings.cl.mako"/>

#define WORK_ITEMS ${work_items}
#define MOST_LOSS (${MOST_LOSS} * ${wide.roundoff.hex().replace(".0000000000000", "")}f)

INLINE bool may_emulate(const Findings a, const Findings b, float depth) {
    if (a.UNFIT != 0 || b.UNFIT != 0) return false;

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

kernel __attribute__((reqd_work_group_size(WORK_ITEMS, 1, 1)))
void guard(global const Findings *restrict of_a, const View of_a_view,
           global const Findings *restrict of_b, const View of_b_view,
           global int *restrict verdict, const View verdict_view, const float depth) {
    local Findings worst_a[WORK_ITEMS], worst_b[WORK_ITEMS];
    const int id = get_local_id(0);
    Findings a = 0, b = 0;
    for (int i = id; i < of_a_view.rows; i += WORK_ITEMS) a = fmax(a, of_a[i]);
    for (int i = id; i < of_b_view.rows; i += WORK_ITEMS) b = fmax(b, of_b[i]);
    worst_a[id] = a;
    worst_b[id] = b;
    for (int left = WORK_ITEMS / 2; left > 0; left /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < left) {
            worst_a[id] = a = fmax(a, worst_a[id + left]);
            worst_b[id] = b = fmax(b, worst_b[id + left]);
        }
    }
    if (id == 0) verdict[verdict_view.offset] = may_emulate(a, b, depth) ? ${yes} : ${no};
}
