## How nvidia/wgmma.cl.mako adds up the slices of a split K without another launch.
<%
    quad, register = stored(precision.sums, 4), "r" if precision.sums.is_integer else "f"
    element = precision.sums.ptx
%>\
// The waves that hold the slices of one strip each leave their sums in `parts`, and then meet at a
// counter. Each adds up a share of the strip, in the order of the slices.
//
// Nothing promises that all work-groups run at the same time. So a wave that has waited too long
// calls the meeting off, and the last one to arrive adds up the whole strip, to the same bits.
#define ARRIVAL 1u  // the counter's fields
#define DEPARTURE (1u << 12)
#define CALLED_OFF (1u << 24)
#define ARRIVALS(count) ((count) % DEPARTURE)
#define DEPARTURES(count) ((count) % CALLED_OFF / DEPARTURE)
#define COUNTER_WORDS ${strategy.sector_bytes // 4}  // so that each counter has a sector of the cache to itself
#define PATIENCE 256  // reads of the counter
#define SLICES_AT_ONCE ${slices_at_once}  // loads, to wait for memory once
#define QUADS_AT_ONCE ${min(16 // slices_at_once, strategy.run_sums // 4)}

// Starts bringing this wave's first counter into the cache that all compute units share.
INLINE void prefetch_counter(global const uint *counters, uint wave) {
    counters += (get_group_id(0) * MULTIPLYING_WAVES + wave) * COUNTER_WORDS;
    asm volatile("prefetch.global.L2 [%0];" :: "l"(counters));
}

// These go through the cache that all compute units share.
INLINE void store_quad(global ${quad} *to, const real sum[4]) {
    asm volatile("st.global.cg.v4.${element} [%0], {%1, %2, %3, %4};"
        :: "l"(to), "${register}"(sum[0]), "${register}"(sum[1]), "${register}"(sum[2]), "${register}"(sum[3]) : "memory");
}

INLINE ${quad} load_quad(global const ${quad} *from) {
    real x, y, z, w;
    asm volatile("ld.global.cg.v4.${element} {%0, %1, %2, %3}, [%4];"
        : "=${register}"(x), "=${register}"(y), "=${register}"(z), "=${register}"(w) : "l"(from) : "memory");
    return (${quad})(x, y, z, w);
}

// Each of these returns the counter's old value.
INLINE uint count_arrival(global uint *counter) {
    uint count;
    asm volatile("atom.acq_rel.gpu.global.add.u32 %0, [%1], %2;"
        : "=r"(count) : "l"(counter), "n"(ARRIVAL) : "memory");
    return count;
}

INLINE uint read_counter(global uint *counter) {
    uint count;
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(count) : "l"(counter) : "memory");
    return count;
}

INLINE uint call_off_if_still(global uint *counter, uint expected) {
    uint count;
    asm volatile("atom.acquire.gpu.global.cas.b32 %0, [%1], %2, %3;"
        : "=r"(count) : "l"(counter), "r"(expected), "r"(expected | CALLED_OFF) : "memory");
    return count;
}

INLINE uint count_departure(global uint *counter) {
    uint count;
    asm volatile("atom.relaxed.gpu.global.add.u32 %0, [%1], %2;"
        : "=r"(count) : "l"(counter), "n"(DEPARTURE) : "memory");
    return count;
}

// How many waves share the adding with this one, itself included. 0 if it has nothing to add.
INLINE uint meet(global uint *counter, uint slices, uint patience) {
    uint count = count_arrival(counter) + ARRIVAL;
    const bool is_last = ARRIVALS(count) == slices;
    // Each failure to call it off means that another wave has arrived, so this ends.
    #pragma unroll 1
    for (uint tries = 0; ARRIVALS(count) < slices && count < CALLED_OFF; tries++)
        count = tries < patience ? read_counter(counter) : call_off_if_still(counter, count);
    return count < CALLED_OFF ? slices : is_last;
}

// `row` and `col` are the strip's corner in C.
INLINE void add_slices(global real *parts, const Schedule schedule, const Job job,
                       global uint *counters, uint wave, uint lane, global result *c, const View view,
                       int row, int col, const real sum[STRIP_SUMS], real alpha, real beta) {
    if (row >= view.rows || col >= view.cols) return;
    const uint slices = schedule.slices, slice = job.part % slices, pitch = BLOCK_M * BLOCK_N / 4;
    global uint *counter = counters + (job.part / slices * MULTIPLYING_WAVES + wave) * COUNTER_WORDS;
    global ${quad} *quads = (global ${quad} *)parts + (job.part - slice) * pitch
        + wave * STRIP_QUADS * WAVE + lane;
    #pragma unroll
    for (int q = 0; q < STRIP_QUADS; q++) store_quad(quads + slice * pitch + q * WAVE, &sum[4 * q]);
    sync_wave();

    // With more slices than work-groups, some have not even started.
    uint sharers = 0, before = 0;
    if (lane == 0) {
        const bool all_run = schedule.split_blocks.value * slices <= get_num_groups(0);
        sharers = meet(counter, slices, all_run ? PATIENCE : 0);
        before = count_departure(counter);
    }
    sync_wave();
    sharers = from_first_lane(sharers);

    // Each wave starts with another slice, so that many slices keep many compute units busy.
    #pragma unroll 1
    for (uint first = sharers ? (slice + wave * STRIP_QUADS) % sharers : STRIP_QUADS;
        first < STRIP_QUADS; first += QUADS_AT_ONCE * sharers) {
        ${quad} totals[QUADS_AT_ONCE] = {0};
        #pragma unroll 1
        for (uint next = 0; next < slices; next += SLICES_AT_ONCE) {
            ${quad} terms[QUADS_AT_ONCE][SLICES_AT_ONCE] = {{0}};
            #pragma unroll
            for (int q = 0; q < QUADS_AT_ONCE; q++)
                #pragma unroll
                for (int i = 0; i < SLICES_AT_ONCE; i++)
                    if (first + q * sharers < STRIP_QUADS && next + i < slices)
                        terms[q][i] =
                            load_quad(quads + ((next + i) * pitch + (first + q * sharers) * WAVE));
            #pragma unroll
            for (int q = 0; q < QUADS_AT_ONCE; q++) {
                #pragma unroll
                for (int i = 1; i < SLICES_AT_ONCE; i++)
                    terms[q][0] += terms[q][i];  // apart from the total, to round less
                totals[q] += terms[q][0];
            }
        }
        #pragma unroll
        for (int q = 0; q < QUADS_AT_ONCE; q++)
            if (first + q * sharers < STRIP_QUADS)
                write_quad(c, view, row, col, first + q * sharers, lane,
                           (private real *)&totals[q], alpha, beta);
    }
    if (lane == 0 && DEPARTURES(before) == slices - 1) *counter = 0;  // for the next launch
}
