<%inherit file="/nvidia/tensor.cl.mako"/>\
<%block name="about">\
// Matrix cores on NVIDIA's Hopper. One work-group stays on each compute unit and takes block after
// block. Its last wave only orders copies from the copy engine (TMA). The others multiply, in
// warpgroups of four waves:
//
//     global --copy engine--> a ring of STAGES slabs --wgmma--> sums --copy engine--> C
//                               full[stage] ->   <- empty[stage]
//
// The copy engine loads the next block's slabs while this block's sums are being written. With a
// beta, the old block of C follows the last slab through the ring. It takes no negative strides.
//
% if strategy.is_turned:
// An instruction has 64 rows, but almost any width. This kernel is turned: it multiplies b by a, so
// that the free side is the block's height. Its sums are transposed on their way to C.
//
% endif
// Instructions behind "//@" exist only in sm_90a, which the driver cannot compile for. So the host
// builds this source, removes those marks from the PTX, sets its target, and loads it as a binary.
</%block>
<%def name="more_arguments()">\
//   schedule     What the kernel would otherwise work out from the views. See `Schedule` below.
% for name in "abc" if c_layout else "ab":
//   ${name}_buffer, ${name}_fields  The two parts of ${name}'s tensor map.${" See `MapFields` below." if loop.first else ""}
% endfor
</%def>\
<%def name="more_parameters()">,
          const Schedule schedule\
% for name in "abc" if c_layout else "ab":
,
          global const void *${name}_buffer, const MapFields ${name}_fields\
% endfor
</%def>\
<%
    adds_slices = splits and strategy.gathers_itself
    in_boxes = [side for side, layout in zip(strategy.sides, layouts) if not layout.along_k]
    first_map = capture(self.signature).partition("gemm(")[2].partition("a_buffer")[0].count(",")
%>\
#define WARPGROUP 4  // waves that multiply together, with their strips side by side
#define WARPGROUP_M ${"WAVE_M" if strategy.is_turned else "(WARPGROUP * WAVE_M)"}
#define WARPGROUP_N ${"(WARPGROUP * WAVE_N)" if strategy.is_turned else "WAVE_N"}
#define MULTIPLYING_WAVES (BLOCK_M / WAVE_M * (BLOCK_N / WAVE_N))
#define SECTOR_BYTES ${strategy.sector_bytes}  // the least that a cache fetches
#define STEPS 4  // instructions for each slab
#define PATCH_BYTES ${strategy.patch_bytes}  // for each wave's results on their way out

// The copy engine moves C in boxes: one line of each row of a strip.
#define RESULT_BYTES ${c_dtype.size}
#define RESULT_LINE (LINE_BYTES / RESULT_BYTES)
#define BOX_BYTES (STRIP_ROWS * LINE_BYTES)
% if strategy.is_turned:
#define SQUARE_SUMS (STRIP_ROWS * STRIP_ROWS / WAVE)  // for each lane
#define BOXES_IN_STRIP ${strategy.boxes_in_strip(c_dtype)}  // the last may be missing
% else:
#define BOX_SUMS (STRIP_ROWS * RESULT_LINE / WAVE)  // for each lane
#define BOXES_IN_STRIP (WAVE_N / RESULT_LINE)
% endif
#define BOXES_KEPT ${strategy.boxes_kept(c_dtype)}  // in a patch

// Where in the block a wave's warpgroup starts, and its strip, and each box that it moves.
#define WARPGROUP_ROW(wave) ((wave) / WARPGROUP / (BLOCK_N / WARPGROUP_N) * WARPGROUP_M)
#define WARPGROUP_COL(wave) ((wave) / WARPGROUP % (BLOCK_N / WARPGROUP_N) * WARPGROUP_N)
% if strategy.is_turned:
#define STRIP_ROW(wave) WARPGROUP_ROW(wave)
#define STRIP_COL(wave) (WARPGROUP_COL(wave) + (wave) % WARPGROUP * STRIP_ROWS)
#define BOX_ROW(wave, part) (WARPGROUP_ROW(wave) + ((part) * WARPGROUP + (wave) % WARPGROUP) * STRIP_ROWS)
#define BOX_COL(wave, part) WARPGROUP_COL(wave)
% else:
#define STRIP_ROW(wave) (WARPGROUP_ROW(wave) + (wave) % WARPGROUP * STRIP_ROWS)
#define STRIP_COL(wave) WARPGROUP_COL(wave)
#define BOX_ROW(wave, part) STRIP_ROW(wave)
#define BOX_COL(wave, part) (STRIP_COL(wave) + (part) * RESULT_LINE)
% endif

// A matrix's coordinate on the third axis of its stack's tensor map.
% if is_single:
#define MATRIX(view, element, start) schedule.start
% else:
#define MATRIX(view, element, start) (start_of(view, block.matrix) / (PIECE_BYTES / (int)sizeof(element)))
% endif

// From one instruction's part of a slab to the next's.
% for side, layout in zip(strategy.sides, layouts):
#define ${side.letters[1]}_STEP_BYTES ${"(LINE_BYTES / STEPS)" if layout.along_k else "(BLOCK_K / STEPS * LINE_BYTES)"}
% endfor

<%include file="/nvidia/lib/schedule.cl.mako"/>
<%include file="/nvidia/lib/barriers.cl.mako"/>
<%include file="/nvidia/lib/tma.cl.mako" args="first_map=first_map"/>
<%include file="/nvidia/lib/wgmma.cl.mako" args="count=strategy.run_sums, is_turned=strategy.is_turned"/>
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
// Its pointers are stepped, because working them out from `stage` takes as long as a small slab's multiply.
typedef struct {
    local uchar *slab;
    local ulong *full;  // the stage's first barrier
    uint stage, parity;
    bool stalled;
} Ring;
#define EMPTY(ring) ((ring)->full + STAGES)  // its second

INLINE void advance(Ring *ring) {
    const bool wraps = ring->stage == STAGES - 1;
    const int step = wraps ? 1 - STAGES : 1;
    ring->stage += step;
    ring->slab += step * STAGE_BYTES;
    ring->full += step;
    ring->parity ^= wraps;
}

// Gives up for good after far longer than a copy can take, so a fault never hangs the device.
#define MOST_TRIES (1 << 22)
INLINE void await(local ulong *gate, Ring *ring) {
    if (phase_is_over(gate, ring->parity)) return;
    #pragma unroll 1
    for (uint tries = ring->stalled ? MOST_TRIES : 0; tries < MOST_TRIES; tries++)
        if (phase_is_over(gate, ring->parity)) return;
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
// What it leaves out stays stale, and those sums are dropped.
INLINE void fetch_${a}(const Ring *ring, global const uchar *map, int k, int x, int matrix${"" if layout.along_k else ", int width"}) {
    local uchar *slab = ring->slab + ${A}_START;
  % if layout.along_k:
    load_box(slab, map, k, x, matrix, ring->full);
  % else:
    #pragma unroll
    for (int more = 0; more < BLOCK_${M}; more += LINE)
        if (more == 0 || more < width) load_box(slab + more * LINE_BYTES, map, x + more, k, matrix, ring->full);
  % endif
}
% endfor

// Orders the copy of one box of the old C for every wave, into the ring's current stage.
INLINE void fetch_old_c(const Ring *ring, global const uchar *map, int row, int col, int matrix, int part) {
    local uchar *boxes = ring->slab;
    #pragma unroll 1
    for (int wave = 0; wave < MULTIPLYING_WAVES; wave++)
        load_box(boxes + wave * BOX_BYTES, map, col + BOX_COL(wave, part), row + BOX_ROW(wave, part), matrix, ring->full);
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
            if (first + WGMMA_SUMS == STRIP_SUMS && lane == 0) arrive(EMPTY(ring));
            #pragma unroll
            for (int i = 0; i < WGMMA_SUMS; i++) sum[first + i] += run[i];
        }
    }
% else:
    local ulong *last_empty = EMPTY(ring);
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
        if (k > 0 && lane == 0) arrive(last_empty);
        last_empty = EMPTY(ring);
    }
    wait_for_multiplies(sum);
    if (lane == 0) arrive(last_empty);
% endif
}
% if c_layout:

<%include file="/nvidia/lib/boxes.cl.mako"/>
% endif
% if adds_slices or (strategy.is_turned and not c_layout):

// Writes quad number q of a strip, which is four sums of each lane, straight from registers.
#define STRIP_QUADS (STRIP_SUMS / 4)
INLINE void write_quad(global result *c, const View view, int row, int col, int q, uint lane, const real sum[4], real alpha, real beta) {
<% down, across = ("COL_OF_LANE(lane) + COL_OF_PAIR(4 * q)", "ROW_OF_LANE(lane)")[:: 1 if strategy.is_turned else -1] %>\
    row += ${down};
    col += ${across};
    c += row * view.row_stride + col * view.col_stride;
    #pragma unroll
    for (int i = 0; i < 4; i++) {
        const int ${"across" if strategy.is_turned else "down"} = i / 2 * 8, ${"down" if strategy.is_turned else "across"} = i % 2;
        if (row + down < view.rows && col + across < view.cols)
            write_element(c + down * view.row_stride + across${"" if c_layout else " * view.col_stride"}, sum[i], alpha, beta);
    }
}
% endif
% if adds_slices:

#define COUNTER_WORDS (SECTOR_BYTES / 4)  // so that each has a sector of its own
<%include file="/nvidia/lib/slices.cl.mako"/>
% endif

// For all waves, though they are in different branches.
INLINE void await_set_up(void) {
    asm volatile("barrier.sync 0, %0;" :: "n"(WORK_ITEMS) : "memory");
}

${self.signature()} {
${self.begin()}\
    local uchar memory[STAGES * STAGE_BYTES + MULTIPLYING_WAVES * PATCH_BYTES + SWIZZLE_BYTES] __attribute__((aligned(LINE_BYTES)));
    local ulong barriers[2 * STAGES];
    local uchar *slabs = memory + -SHARED(memory) % SWIZZLE_BYTES;
    const uint wave = from_first_lane(get_local_id(0) / WAVE), lane = get_local_id(0) % WAVE;
    global const uchar *a_map = first_map(), *b_map = a_map + MAP_BYTES${", *c_map = b_map + MAP_BYTES" if c_layout else ""};
    if (wave == WARPGROUP - 1 && is_elected()) {
        prefetch_map(a_map);
        prefetch_map(b_map);
    }

    if (wave >= MULTIPLYING_WAVES) {
        // One lane orders all the copies. It finds its first job while the other waves set up.
        uint index = get_group_id(0);
        Job job = job_at(index, schedule);
        await_set_up();
% if strategy.lends_registers:
        lend_registers();
        if (wave > MULTIPLYING_WAVES) return;
% endif
        if (!is_elected()) return;
        // The phase before the first counts as over, so at parity 1 all stages are free.
        Ring ring = {slabs, barriers, .stage = 0, .parity = 1, .stalled = false};
        while (true) {
            const Block block = job.block;
            const int a_matrix = MATRIX(a_view, stored, a_start), b_matrix = MATRIX(b_view, stored, b_start);
            uint bytes = schedule.stage_bytes;
% for side in in_boxes:
<% a, A, M = side.letters %>\
  % if loop.first:

            // The copy engine is slow to fill a box with zeros, so those wholly past an edge are left out.
  % endif
            const int ${a}_width = min(BLOCK_${M}, schedule.${a}_cols - block.${side.edge});
            bytes -= (BLOCK_${M} - ${a}_width) / LINE * (BLOCK_K * LINE_BYTES);
% endfor

            // Where all blocks would ask for the same few lines at once, each starts at another slab.
            const int skipped = (index & schedule.start_mask) * BLOCK_K, end = job.start + job.depth;
            int k = job.start + (skipped < job.depth ? skipped : 0);

            // Wait for a free stage, and fetch the next slab into it.
            for (int left = job.depth; left > 0; left -= BLOCK_K, k = k + BLOCK_K < end ? k + BLOCK_K : job.start, advance(&ring)) {
                await(EMPTY(&ring), &ring);
                if (ring.stalled) return;
                arrive_expecting(ring.full, bytes);
% for side in strategy.sides:
<% a = side.operand %>\
                fetch_${a}(&ring, ${a}_map, k, block.${side.edge}, ${a}_matrix${f", {a}_width" if side in in_boxes else ""});
% endfor
            }
% if c_layout:

            // The same for the old C.
            if (beta != 0${" && job.part < 0" if splits else ""}) {
                const int c_matrix = MATRIX(c_view, result, c_start);
                #pragma unroll 1
                for (int part = 0; part < BOXES_IN_STRIP; part++, advance(&ring)) {
                    await(EMPTY(&ring), &ring);
                    if (ring.stalled) return;
                    arrive_expecting(ring.full, MULTIPLYING_WAVES * BOX_BYTES);
                    fetch_old_c(&ring, c_map, block.row, block.col, c_matrix, part);
                }
            }
% endif
            if ((index += get_num_groups(0)) >= schedule.jobs) return;
            job = job_at(index, schedule);
        }
    } else {
        // Set up. Two waves share the full barriers, and two the empty ones.
        if (wave < WARPGROUP && lane == 0) {
            #pragma unroll
            for (int stage = 0; stage < STAGES; stage += 2)
                if (stage + wave % 2 < STAGES) init_barrier(&barriers[wave / 2 * STAGES + stage + wave % 2], wave < 2 ? 1 : MULTIPLYING_WAVES);
            fence_for_engine();
        }
        await_set_up();

        // These waves multiply and write.
% if strategy.lends_registers:
        borrow_registers();
% endif
        const uint strip_row = STRIP_ROW(wave), strip_col = STRIP_COL(wave);
        const ulong a_first = descriptor(slabs + A_START + WARPGROUP_ROW(wave) * LINE_BYTES, BLOCK_K * LINE_BYTES);
        const ulong b_first = descriptor(slabs + B_START + WARPGROUP_COL(wave) * LINE_BYTES, BLOCK_K * LINE_BYTES);
        local uchar *patch = slabs + STAGES * STAGE_BYTES + wave * PATCH_BYTES;
        Ring ring = {slabs, barriers, .stage = 0, .parity = 0, .stalled = false};
% if adds_slices:
        global uint *counters = (global uint *)workspace;
        if (lane == 0) prefetch_line(counters + (get_group_id(0) * MULTIPLYING_WAVES + wave) * COUNTER_WORDS);
% else:
        real sum[STRIP_SUMS] = {0};
% endif
        for (uint index = get_group_id(0); index < schedule.jobs; index += get_num_groups(0)) {
            const Job job = job_at(index, schedule);
            const Block block = job.block;
% if c_layout:
            if (index == get_group_id(0) && lane == 0) prefetch_map(c_map);
% endif
% if adds_slices:
            real sum[STRIP_SUMS] = {0};  // anew for each job, which leaves their registers to add_slices
% endif
            multiply_slabs(sum, &ring, a_first, b_first, job.depth, lane);
            const int row = block.row + strip_row, col = block.col + strip_col;

% if splits:
            if (job.part >= 0) {
                sum[0] = unless_stalled(&ring, sum[0]);
  % if adds_slices:
                add_slices(parts, schedule, job, counters, wave, lane, c + start_of(c_view, block.matrix), c_view, row, col, sum, alpha, beta);
  % else:
                write_part(parts, job, c_view, strip_row, strip_col, sum);
  % endif
                continue;
            }
% endif
% if precision.emulates:
            const Finish finish = FINISH_OF(block.matrix);
            finish_strip(&finish, row, col, sum);
% endif
% if strategy.is_turned and not c_layout:
            const real scale = unless_stalled(&ring, alpha);
            #pragma unroll
            for (int q = 0; q < STRIP_QUADS; q++) write_quad(c + start_of(c_view, block.matrix), c_view, row, col, q, lane, &sum[4 * q], scale, beta);
% elif c_layout:
            // Two calls, so that each is compiled with no test of beta inside it.
            const int c_matrix = MATRIX(c_view, result, c_start);
            if (beta == 0)
                store_strip(c_map, block.row, block.col, c_matrix, sum, &ring, patch, wave, lane, alpha, 0);
            else
                store_strip(c_map, block.row, block.col, c_matrix, sum, &ring, patch, wave, lane, alpha, beta);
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
