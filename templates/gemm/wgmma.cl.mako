<%inherit file="nvidia.cl.mako"/>\
<%block name="about">\
// Matrix cores on NVIDIA's Hopper. One work-group stays on each compute unit and takes block after
// block. Its last wave only orders copies from the copy engine (TMA). The others only multiply, in
// warpgroups of four waves:
//
//     global --copy engine--> a ring of STAGES slabs --wgmma--> sums --copy engine--> C
//                               full[stage] ->   <- empty[stage]
//
// The copy engine loads the next block's slabs while this block's sums are being written. With a
// beta, the old block of C follows the last slab through the ring. It takes no negative strides.
//
// Instructions behind "//@" exist only in sm_90a, which the driver cannot compile for. So the host
// builds this source, removes those marks from the PTX, sets its target, and loads it as a binary.
</%block>
#define WARPGROUP 4  // waves that multiply together, each a strip below the last
#define WARPGROUP_ROWS (WARPGROUP * STRIP_ROWS)
#define MULTIPLYING_WAVES (BLOCK_M / STRIP_ROWS * (BLOCK_N / WAVE_N))
#define STEPS 4  // instructions for each slab
#define PATCH_BYTES ${strategy.patch_bytes}  // for each wave's results on their way out

// The copy engine moves C in boxes: one line of each row of a strip.
#define RESULT_BYTES ${c_dtype.size}
#define RESULT_LINE (LINE_BYTES / RESULT_BYTES)
#define BOX_BYTES (STRIP_ROWS * LINE_BYTES)
#define BOX_SUMS (STRIP_ROWS * RESULT_LINE / WAVE)  // for each lane
#define BOXES_IN_STRIP (WAVE_N / RESULT_LINE)
#define BOXES_KEPT ${strategy.boxes_kept(c_dtype)}  // in a patch

// Where a wave's strip starts in the block.
#define STRIP_ROW(wave) ((wave) / WARPGROUP / (BLOCK_N / WAVE_N) * WARPGROUP_ROWS + (wave) % WARPGROUP * STRIP_ROWS)
#define STRIP_COL(wave) ((wave) / WARPGROUP % (BLOCK_N / WAVE_N) * WAVE_N)

// A matrix's coordinate on the third axis of its stack's tensor map.
#define MATRIX(view, element) ((start_of(view, block.matrix) - view.offset) / (PIECE_BYTES / (int)sizeof(element)))

// The lines of each operand in a stage. A narrow one leaves the rest stale, and those sums are dropped.
% for side, layout in zip(strategy.sides, layouts):
<% a, A, M = side.letters %>\
  % if layout.along_k:
#define ${A}_LINES min(BLOCK_${M}, ${a}_view.cols)
#define ${A}_STEP_BYTES (LINE_BYTES / STEPS)
  % else:
#define ${A}_LINES BLOCK_${M}
#define ${A}_STEP_BYTES (BLOCK_K / STEPS * LINE_BYTES)
  % endif
% endfor

<%include file="../lib/ptx/barriers.cl.mako"/>
<%include file="../lib/ptx/tma.cl.mako"/>
<%include file="../lib/ptx/wgmma.cl.mako" args="count=strategy.run_sums"/>
% if strategy.lends_registers:

// The three warpgroups start with 168 registers for each lane. Two of them need more.
INLINE void lend_registers(void) {
    asm volatile("//@ setmaxnreg.dec.sync.aligned.u32 40;");
}

INLINE void borrow_registers(void) {
    asm volatile("//@ setmaxnreg.inc.sync.aligned.u32 ${strategy.register_limit};");
}
% endif

// The ring of slabs, and one wave's position in it.
typedef struct {
    local uchar *slabs;
    local ulong *full, *empty;  // a barrier for each stage
    uint stage, parity;
    bool stalled;
} Ring;

INLINE void advance(Ring *ring) {
    if (++ring->stage == STAGES) {
        ring->stage = 0;
        ring->parity ^= 1;
    }
}

// Gives up for good after far longer than a copy can take, so a fault never hangs the device.
#define MOST_TRIES (1 << 22)
INLINE void await(local ulong barriers[STAGES], Ring *ring) {
    if (phase_is_over(&barriers[ring->stage], ring->parity)) return;
    #pragma unroll 1
    for (uint tries = ring->stalled ? MOST_TRIES : 0; tries < MOST_TRIES; tries++)
        if (phase_is_over(&barriers[ring->stage], ring->parity)) return;
    ring->stalled = true;
}

// A value on its way to C. After a stall, C must never get a plausible wrong answer.
INLINE real unless_stalled(const Ring *ring, real value) {
% if precision.sums.is_integer:
    if (ring->stalled) asm volatile("trap;" : "+r"(value));  // there is no NaN, so the launch fails
    return value;
% else:
    return ring->stalled ? NAN : value;
% endif
}
% for side, layout in zip(strategy.sides, layouts):
<% a, A, M = side.letters %>
// Orders the copy of a slab of ${a}, from row k and column x, into the ring's current stage.
INLINE void fetch_${a}(const Ring *ring, global const uchar *map, int k, int x, int matrix) {
    local uchar *slab = ring->slabs + ring->stage * STAGE_BYTES + ${A}_START;
  % if layout.along_k:
    load_box(slab, map, k, x, matrix, &ring->full[ring->stage]);
  % else:
    #pragma unroll
    for (int more = 0; more < BLOCK_${M}; more += LINE)
        load_box(slab + more * LINE_BYTES, map, x + more, k, matrix, &ring->full[ring->stage]);
  % endif
}
% endfor

// Orders the copy of one box of the old C for every wave, into the ring's current stage.
INLINE void fetch_old_c(const Ring *ring, global const uchar *map, int row, int col, int matrix) {
    local uchar *boxes = ring->slabs + ring->stage * STAGE_BYTES;
    #pragma unroll 1
    for (int wave = 0; wave < MULTIPLYING_WAVES; wave++)
        load_box(boxes + wave * BOX_BYTES, map, col + STRIP_COL(wave), row + STRIP_ROW(wave), matrix, &ring->full[ring->stage]);
}

// The main loop: `depth` rows of K. a and b describe the warpgroup's part of the first stage.
INLINE void multiply_slabs(real sum[STRIP_SUMS], Ring *ring, ulong a, ulong b, int depth, uint lane) {
% if strategy.sums_in_runs:
    real run[WGMMA_SUMS];
    #pragma unroll
    for (int i = 0; i < STRIP_SUMS; i++) sum[i] = 0;
    for (int k = 0; k < depth; k += BLOCK_K, advance(ring)) {
        // Wait until the slab has arrived.
        const uint slab = ring->stage * (STAGE_BYTES / UNIT);
        await(ring->full, ring);

        // The matrix cores ${self.sums_fault()}. So each slab starts
        // from zero, and is then added here. Meanwhile they work for another warpgroup.
        #pragma unroll
        for (int first = 0; first < STRIP_SUMS; first += WGMMA_SUMS) {
            const uint columns = COL_OF_PAIR(first) * (LINE_BYTES / UNIT);
            begin_multiplies();
  % if precision.has_halves:
            // Even steps hold high halves, and odd ones low halves. The small products go first.
    % for a_step, b_step in [(1, 0), (0, 1), (3, 2), (2, 3), (0, 0), (2, 2)]:
            wgmma(run, a + slab + ${a_step} * (A_STEP_BYTES / UNIT), b + slab + columns + ${b_step} * (B_STEP_BYTES / UNIT), ${int(not loop.first)});
    % endfor
  % else:
            #pragma unroll
            for (int step = 0; step < STEPS; step++)
                wgmma(run, a + slab + step * (A_STEP_BYTES / UNIT), b + slab + columns + step * (B_STEP_BYTES / UNIT), step);
  % endif
            commit_multiplies();
            wait_for_multiplies(run);
            if (first + WGMMA_SUMS == STRIP_SUMS && lane == 0) arrive(&ring->empty[ring->stage]);
            #pragma unroll
            for (int i = 0; i < WGMMA_SUMS; i++) sum[first + i] += run[i];
        }
    }
% else:
    uint last_stage = 0;
    for (int k = 0; k < depth; k += BLOCK_K, advance(ring)) {
        // Wait until the slab has arrived.
        const uint slab = ring->stage * (STAGE_BYTES / UNIT);
        await(ring->full, ring);

        // Start multiplying it. The matrix cores read local memory themselves.
        begin_multiplies();
        #pragma unroll
        for (int step = 0; step < STEPS; step++)
            wgmma(sum, a + slab + step * (A_STEP_BYTES / UNIT), b + slab + step * (B_STEP_BYTES / UNIT), k + step);
        commit_multiplies();

        // The slab before it is done with, so free that stage.
        if (k > 0 && lane == 0) arrive(&ring->empty[last_stage]);
        last_stage = ring->stage;
    }
    wait_for_multiplies(sum);
    if (lane == 0) arrive(&ring->empty[last_stage]);
% endif
}
% if c_layout:

<%include file="../lib/ptx/boxes.cl.mako"/>
% endif

#define MAPS 3  // for a, b and c
${self.signature()} {
${self.begin()}\
    local uchar memory[STAGES * STAGE_BYTES + MULTIPLYING_WAVES * PATCH_BYTES + SWIZZLE_BYTES] __attribute__((aligned(LINE_BYTES)));
    local uint drafts[MAPS][MAP_BYTES / sizeof(uint)] __attribute__((aligned(MAP_BYTES)));
    local ulong full[STAGES], empty[STAGES];
    local uchar *slabs = memory + -SHARED(memory) % SWIZZLE_BYTES;
    const uint wave = from_first_lane(get_local_id(0) / WAVE), lane = get_local_id(0) % WAVE;
    const uint jobs = JOBS;
    global uchar *maps = workspace + get_group_id(0) * sizeof drafts;
    global const uchar *a_map = maps, *b_map = maps + MAP_BYTES, *c_map = maps + 2 * MAP_BYTES;

    // Set up. Each work-group writes its own tensor maps, which saves a launch and any CUDA library.
    if (wave < ${"MAPS" if c_layout else "MAPS - 1"}) {
        drafts[wave][lane] = 0;
        sync_wave();
% for side, layout in zip(strategy.sides, layouts):
<% a, A, M = side.letters %>\
        if (wave == ${loop.index} && lane == 0)
  % if layout.along_k:
            draft_map(drafts[wave], ${a} + ${a}_view.offset, ${a}_view.rows, ${a}_view.cols, ${a}_view.col_stride * sizeof(stored), LINE, ${A}_LINES, false);
  % else:
            draft_map(drafts[wave], ${a} + ${a}_view.offset, ${a}_view.cols, ${a}_view.rows, ${a}_view.row_stride * sizeof(stored), LINE, BLOCK_K, false);
  % endif
% endfor
% if c_layout:
        if (wave == 2 && lane == 0)
            draft_map(drafts[wave], c + c_view.offset, c_view.cols, c_view.rows, c_view.row_stride * sizeof(result), RESULT_LINE, STRIP_ROWS, true);
% endif
        sync_wave();
        publish_map(maps + MAP_BYTES * wave, drafts[wave]);
    } else if (wave == MULTIPLYING_WAVES && lane < STAGES) {
        init_barrier(&full[lane], 1);
        init_barrier(&empty[lane], MULTIPLYING_WAVES);
        fence_for_engine();
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

    if (wave >= MULTIPLYING_WAVES) {
        // One lane orders all the copies.
% if strategy.lends_registers:
        lend_registers();
        if (wave > MULTIPLYING_WAVES) return;
% endif
        if (lane != 0) return;
        acquire_map(a_map);
        acquire_map(b_map);
        // The phase before the first counts as over, so at parity 1 all stages are free.
        Ring ring = {slabs, full, empty, .stage = 0, .parity = 1, .stalled = false};
        for (uint index = get_group_id(0); index < jobs; index += get_num_groups(0)) {
            const Job job = JOB_AT(index);
            const Block block = job.block;
            const int a_matrix = MATRIX(a_view, stored), b_matrix = MATRIX(b_view, stored);

            // Wait for a free stage, and fetch the next slab into it.
            for (int k = job.start; k < job.start + job.depth; k += BLOCK_K, advance(&ring)) {
                await(empty, &ring);
                if (ring.stalled) return;
                arrive_expecting(&full[ring.stage], (A_LINES + B_LINES) * LINE_BYTES);
                fetch_a(&ring, a_map, k, block.row, a_matrix);
                fetch_b(&ring, b_map, k, block.col, b_matrix);
            }
% if c_layout:

            // The same for the old C.
            if (beta != 0${" && job.part < 0" if splits else ""}) {
                if (index == get_group_id(0)) acquire_map(c_map);
                const int c_matrix = MATRIX(c_view, result);
                #pragma unroll 1
                for (int part = 0; part < BOXES_IN_STRIP; part++) {
                    await(empty, &ring);
                    if (ring.stalled) return;
                    arrive_expecting(&full[ring.stage], MULTIPLYING_WAVES * BOX_BYTES);
                    fetch_old_c(&ring, c_map, block.row, block.col + part * RESULT_LINE, c_matrix);
                    advance(&ring);
                }
            }
% endif
        }
    } else {
        // The other waves multiply and write.
% if strategy.lends_registers:
        borrow_registers();
% endif
        const uint strip_row = STRIP_ROW(wave), strip_col = STRIP_COL(wave);
        const uint warpgroup_row = strip_row / WARPGROUP_ROWS * WARPGROUP_ROWS;
        const ulong a_first = descriptor(slabs + A_START + warpgroup_row * LINE_BYTES, BLOCK_K * LINE_BYTES);
        const ulong b_first = descriptor(slabs + B_START + strip_col * LINE_BYTES, BLOCK_K * LINE_BYTES);
        local uchar *patch = slabs + STAGES * STAGE_BYTES + wave * PATCH_BYTES;
        real sum[STRIP_SUMS] = {0};
        Ring ring = {slabs, full, empty, .stage = 0, .parity = 0, .stalled = false};
% if c_layout:
        if (lane == 0) acquire_map(c_map);
% endif
        for (uint index = get_group_id(0); index < jobs; index += get_num_groups(0)) {
            const Job job = JOB_AT(index);
            const Block block = job.block;
            multiply_slabs(sum, &ring, a_first, b_first, job.depth, lane);

% if splits:
            // A slice of K leaves its sums as they are.
            if (job.part >= 0) {
                sum[0] = unless_stalled(&ring, sum[0]);
                write_part(parts, job, c_view, strip_row, strip_col, sum);
                continue;
            }
% endif
            const int row = block.row + strip_row, col = block.col + strip_col;
% if precision.emulates:
            const Finish finish = FINISH_OF(block.matrix);
            finish_strip(&finish, row, col, sum);
% endif
% if c_layout:
            // Two calls, so that each is compiled with no test of beta inside it.
            const int c_matrix = MATRIX(c_view, result);
            if (beta == 0)
                store_strip(c_map, row, col, c_matrix, sum, &ring, patch, wave, lane, alpha, 0);
            else
                store_strip(c_map, row, col, c_matrix, sum, &ring, patch, wave, lane, alpha, beta);
% else:
            const real scale = unless_stalled(&ring, alpha);
            write_strip(c + start_of(c_view, block.matrix), c_view, row, col, sum, (local real *)patch, scale, beta);
% endif
        }
% if c_layout:
        if (lane == 0) wait_for_all_stores();
% endif
    }
}
