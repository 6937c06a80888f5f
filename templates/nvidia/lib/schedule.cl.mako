## The jobs of jobs.cl.mako, from numbers that the host has worked out.
// A division takes some 150 clocks, which would show in a short product. So the host sends inverses.
typedef struct {
    uint value, low, high;  // and the two halves of 2^63 / value, rounded up
} Divisor;

// Exact below 2^31.
INLINE uint quotient(uint count, const Divisor by) {
    return ((ulong)(2 * count) * by.high + mul_hi(2 * count, by.low)) >> 32;
}

typedef struct __attribute__((aligned(64))) {  // so that the tensor maps after it are aligned too
    uint jobs, depth;  // of K
    uint across, down;  // blocks in a matrix
    Divisor band_blocks, band_rows, last_band_rows;  // counted in blocks
    uint stage_bytes;  // that the copy engine brings, for a block that is not at an edge
    uint a_start, b_start, c_start;  // the views' offsets, in pieces
    int a_cols, b_cols;
    uint start_mask;  // for the slab at which a block starts
    uint whole_blocks, slices, slice_depth;
    Divisor split_blocks, matrix_blocks;
    uint padding[3];
} Schedule;

// Blocks are numbered down a band of rows and then across it, so that those which run together share
// operands in the cache.
INLINE Job job_at(uint index, const Schedule schedule) {
    Job job;
    job.start = 0;
    job.depth = schedule.depth;
% if splits:
    job.part = -1;
    if (index >= schedule.whole_blocks) {
        const uint slice = quotient(index - schedule.whole_blocks, schedule.split_blocks);
        index -= slice * schedule.split_blocks.value;
        job.start = slice * schedule.slice_depth;
        job.depth = min(schedule.slice_depth, schedule.depth - job.start);
        job.part = (index - schedule.whole_blocks) * schedule.slices + slice;
    }
% endif
% if is_single:
    job.block.matrix = 0;
% else:
    job.block.matrix = quotient(index, schedule.matrix_blocks);
    index -= job.block.matrix * schedule.matrix_blocks.value;
% endif
    const uint top = quotient(index, schedule.band_blocks) * schedule.band_rows.value;
    const uint place = index - top * schedule.across;
    const bool is_last = top + schedule.band_rows.value > schedule.down;
    const uint col = is_last ? quotient(place, schedule.last_band_rows)
        : quotient(place, schedule.band_rows);
    const uint tall = is_last ? schedule.last_band_rows.value : schedule.band_rows.value;
    job.block.row = (top + place - col * tall) * BLOCK_M;
    job.block.col = col * BLOCK_N;
    return job;
}
