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
<%def name="more_parameters()"><%
    maps = ([f"global const void *{x}_buffer", f"const MapFields {x}_fields"] for x in ("abc" if c_layout else "ab"))
    return [["const Schedule schedule"], *maps]
%></%def>\
<%def name="unused()"><%
    adds_slices = splits and strategy.gathers_itself
    writes_quads = adds_slices or (strategy.is_turned and not c_layout)
    is_used = dict(
        block_at=False,  # the schedule stands in for it
        start_of=adds_slices or precision.has_halves or not (is_single and c_layout),
        write_element=writes_quads,
        write_strip=not (strategy.is_turned or c_layout),
        sync_wave=adds_slices or not strategy.is_turned,
        OF_LANE=writes_quads or not strategy.is_turned or c_dtype.size == 4,
        PIECE_BYTES=c_layout or from_registers or not is_single,
    )
    return {name for name in is_used if not is_used[name]}
%></%def>\
<%
    adds_slices = splits and strategy.gathers_itself
    in_boxes = [side for side, layout in zip(strategy.sides, layouts) if not layout.along_k]
    described = "a" if from_registers else "ab"  # to the instruction, which reads them itself
    first_map = sum(self.parameters(), []).index("global const void *a_buffer")
%>\
#define WARPGROUP 4  // waves that multiply together, with their strips side by side
#define WARPGROUP_M ${"WAVE_M" if strategy.is_turned else "(WARPGROUP * WAVE_M)"}
#define WARPGROUP_N ${"(WARPGROUP * WAVE_N)" if strategy.is_turned else "WAVE_N"}
#define MULTIPLYING_WAVES (BLOCK_M / WAVE_M * (BLOCK_N / WAVE_N))
#define STEPS 4  // instructions for each slab
#define PATCH_BYTES ${strategy.patch_bytes}  // for each wave's results on their way out

// Where in the block a wave's warpgroup starts, and its strip.
#define WARPGROUP_ROW(wave) ((wave) / WARPGROUP / (BLOCK_N / WARPGROUP_N) * WARPGROUP_M)
#define WARPGROUP_COL(wave) ((wave) / WARPGROUP % (BLOCK_N / WARPGROUP_N) * WARPGROUP_N)
% if not strategy.is_turned:
#define STRIP_ROW(wave) (WARPGROUP_ROW(wave) + (wave) % WARPGROUP * STRIP_ROWS)
#define STRIP_COL(wave) WARPGROUP_COL(wave)
% else:
#define STRIP_ROW(wave) WARPGROUP_ROW(wave)
#define STRIP_COL(wave) (WARPGROUP_COL(wave) + (wave) % WARPGROUP * STRIP_ROWS)
% endif

// A matrix's coordinate on the third axis of its stack's tensor map.
% if is_single:
#define MATRIX(view, element, start) schedule.start
% else:
#define MATRIX(view, element, start) ${"\\"}
    (start_of(view, job.block.matrix) / (PIECE_BYTES / (int)sizeof(element)))
% endif

// From one instruction's part of a slab to the next's.
% for side, layout in zip(strategy.sides, layouts):
  % if side.operand in described:
#define ${side.letters[1]}_STEP_BYTES ${"(LINE_BYTES / STEPS)" if layout.along_k else "(BLOCK_K / STEPS * LINE_BYTES)"}
  % endif
% endfor

<%include file="/nvidia/lib/schedule.cl.mako"/>
<%include file="/nvidia/lib/barriers.cl.mako"/>
<%include file="/nvidia/lib/tma.cl.mako" args="first_map=first_map"/>
<%include file="/nvidia/lib/wgmma.cl.mako" args="opcode=strategy.opcode, count=strategy.run_sums, is_turned=strategy.is_turned, from_registers=from_registers"/>
<%include file="/nvidia/lib/ring.cl.mako"/>
% if c_layout:
<%include file="/nvidia/lib/boxes.cl.mako"/>
% endif
% if "write_element" not in self.unused():
<%include file="/nvidia/lib/quads.cl.mako"/>
% endif
% if adds_slices:
<%include file="/nvidia/lib/slices.cl.mako"/>
% endif

// ---- Setting up ----

// Where the tensor maps lie.
typedef struct {
    global const uchar *a, *b${", *c" if c_layout else ""};
} Maps;

INLINE Maps find_maps(uint wave) {
    global const uchar *first = first_map();
    const Maps maps = {first, first + MAP_BYTES${", first + 2 * MAP_BYTES" if c_layout else ""}};
    if (wave == WARPGROUP - 1 && is_elected()) {
        prefetch_map(maps.a);
        prefetch_map(maps.b);
    }
    return maps;
}

<%include file="/nvidia/lib/roles.cl.mako"/>
// What a multiplying wave keeps from job to job.
typedef struct {
    uint wave, lane;
    uint row, col;  // of its strip, in the block
    ulong ${", ".join(described)};  // for wgmma: its warpgroup's part of the first stage
    local uchar *patch;
} Multiplier;

INLINE Multiplier become_multiplier(local uchar *slabs, local ulong *barriers, uint wave, uint lane) {
    // Two waves share the full barriers, and two the empty ones.
    if (wave < WARPGROUP && lane == 0) {
% for stage in c_for("stage", "STAGES", (stages + 1) // 2, step="2"):
        if (${"stage + " if stage else ""}wave % 2 < STAGES)
            init_barrier(&barriers[wave / 2 * STAGES${plus(stage)} + wave % 2],
                         wave < 2 ? 1 : MULTIPLYING_WAVES);
% endfor
        fence_for_engine();
    }
    await_set_up();
% if strategy.lends_registers:
    borrow_registers();
% endif
    Multiplier me = {wave, lane, STRIP_ROW(wave), STRIP_COL(wave)};
% for x in described:
    me.${x} = descriptor(slabs + ${x.upper()}_START + WARPGROUP_${"ROW" if x == "a" else "COL"}(wave) * LINE_BYTES, BLOCK_K * LINE_BYTES);
% endfor
    me.patch = slabs + STAGES * STAGE_BYTES + wave * PATCH_BYTES;
    return me;
}

// ---- Load: from global memory into the ring ----
% for side, layout in zip(strategy.sides, layouts):
<% a, A, M = side.letters %>
// Orders the copy of a slab of ${a}, from row k and column x, into the ring's current stage.
// What it leaves out stays stale, and those sums are dropped.
INLINE void fetch_${a}(const Ring *ring, global const uchar *map, int k, int x, int matrix${"" if layout.along_k else ", int width"}) {
    local uchar *slab = ring->slab + ${A}_START;
  % if layout.along_k or side.block == strategy.slab_depth:
    load_box(slab, map, ${"k, x" if layout.along_k else "x, k"}, matrix, ring->full);
  % else:
    #pragma unroll
    for (int more = 0; more < BLOCK_${M}; more += LINE)
        if (more == 0 || more < width)
            load_box(slab + more * LINE_BYTES, map, x + more, k, matrix, ring->full);
  % endif
}
% endfor

// Orders all the slabs of job number `index`, unless the ring stalls.
## A form that returned whether it had stalled measured 3% slower in float8.
INLINE void load(Ring *ring, const Maps maps, const Schedule schedule, const Job job, uint index,
                 int a_matrix, int b_matrix) {
    uint bytes = schedule.stage_bytes;
% for side in in_boxes:
<% a, A, M = side.letters %>\
  % if loop.first:

    // The copy engine is slow to fill a box with zeros, so those wholly past an edge are left out.
  % endif
    const int ${a}_width = min(BLOCK_${M}, schedule.${a}_cols - job.block.${side.edge});
    bytes -= (BLOCK_${M} - ${a}_width) / LINE * (BLOCK_K * LINE_BYTES);
% endfor

    // Where all blocks would ask for the same few lines at once, each starts at another slab.
    const int skipped = (index & schedule.start_mask) * BLOCK_K, end = job.start + job.depth;
    int k = job.start + (skipped < job.depth ? skipped : 0);

    // Wait for a free stage, and fetch the next slab into it.
    for (int left = job.depth; left > 0; left -= BLOCK_K) {
% if strategy.sums_in_runs and precision.emulates:
        // Polling without a rest would slow the waves that add up runs, by as much as a tenth.
        for (int rests = 0; rests < 16 && !phase_is_over(EMPTY(ring), ring->parity); rests++)
            asm volatile("nanosleep.u32 200;");
% endif
        await(EMPTY(ring), ring);
        if (ring->stalled) return;
        arrive_expecting(ring->full, bytes);
% for side in strategy.sides:
<% a = side.operand %>\
        fetch_${a}(ring, maps.${a}, k, job.block.${side.edge}, ${a}_matrix${f", {a}_width" if side in in_boxes else ""});
% endfor
        k = k + BLOCK_K < end ? k + BLOCK_K : job.start;
        advance(ring);
    }
}
% if c_layout:

// The same for the block's old C. A stage takes one box for every wave.
INLINE void load_old_c(Ring *ring, global const uchar *map, const Block block, int matrix) {
    #pragma unroll 1
    for (int part = 0; part < BOXES_IN_STRIP; part++, advance(ring)) {
        await(EMPTY(ring), ring);
        if (ring->stalled) return;
        arrive_expecting(ring->full, MULTIPLYING_WAVES * BOX_BYTES);
        #pragma unroll 1
        for (int wave = 0; wave < MULTIPLYING_WAVES; wave++)
            load_box(ring->slab + wave * BOX_BYTES, map, block.col + BOX_COL(wave, part),
                     block.row + BOX_ROW(wave, part), matrix, ring->full);
    }
}
% endif

// ---- Compute: from the ring into the sums ----

// The descriptors of one instruction's part of a slab, for `compute`.
#define A_STEP(step) (me.a + slab + (step) * (A_STEP_BYTES / UNIT))
% if not from_registers:
#define B_STEP(step) (me.b + slab${" + columns" * strategy.sums_in_runs} + (step) * (B_STEP_BYTES / UNIT))
% else:

// The instruction cannot transpose ${precision.multiply}, so each wave loads its own 16 columns of b. Of each 8
// rows, lane 4g + t needs t and t + 4 in columns g and g + 8. Odd lanes begin with t + 4, which
// spreads each load over all the banks.
INLINE void hold(uint4 held[STEPS], local const uchar *slab, const Multiplier me) {
    const uint col = me.col + me.lane / 4, is_odd = me.lane % 2;
    slab += B_START + col / LINE * BLOCK_K * LINE_BYTES;
    #pragma unroll
    for (int step = 0; step < STEPS; step++) {
        uint words[4];
        #pragma unroll
        for (int i = 0; i < 4; i++) {
            const uint k = me.lane % 4 + 4 * (is_odd ^ i / 2);
            const uint byte = (col % LINE + i % 2 * 8) * ELEMENT_BYTES ^ k * PIECE_BYTES;
            words[i] = *(local const uint *)(slab + (8 * step + k) * LINE_BYTES + byte);
        }
        const uint4 found = (uint4)(words[0], words[1], words[2], words[3]);
        held[step] = settled(is_odd ? found.zwxy : found);
    }
}
% endif

// The main loop: `depth` rows of K.
INLINE void compute(real sum[STRIP_SUMS], Ring *ring, const Multiplier me, int depth) {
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
  % for first in c_for("first", "STRIP_SUMS", tile_m * tile_n // strategy.run_sums, step="WGMMA_SUMS"):
        const uint columns = COL_OF_PAIR(${first}) * (LINE_BYTES / UNIT);
        begin_multiplies();
    % if precision.has_halves:
        // Even steps hold high halves, and odd ones low halves. The small products go first.
      % for a_step, b_step in [(1, 0), (0, 1), (3, 2), (2, 3), (0, 0), (2, 2)]:
        wgmma(run, A_STEP(${a_step}), B_STEP(${b_step}), ${int(not loop.first)});
      % endfor
    % else:
        #pragma unroll
        for (int step = 0; step < STEPS; step++) wgmma(run, A_STEP(step), B_STEP(step), step);
    % endif
        commit_multiplies();
        wait_for_multiplies(run);
        if (${"first + WGMMA_SUMS == STRIP_SUMS && " if first else ""}me.lane == 0) arrive(EMPTY(ring));
        #pragma unroll
        for (int i = 0; i < WGMMA_SUMS; i++) sum[i${plus(first)}] += run[i];
  % endfor
    }
% else:
  % if adds_slices:
    // The first multiply overwrites them. Zeros free their registers for add_slices until then.
    #pragma unroll
    for (int i = 0; i < STRIP_SUMS; i++) sum[i] = 0;
  % endif
  % if not from_registers:
    local ulong *last_empty = EMPTY(ring);
  % endif
    for (int k = 0; k < depth; k += BLOCK_K, advance(ring)) {
        // Wait until the slab has arrived.
        const uint slab = ring->stage * (STAGE_BYTES / UNIT);
        await(ring->full, ring);

  % if from_registers:
        uint4 held[STEPS];
        hold(held, ring->slab, me);

        // The next slab needs these registers, so wait. Meanwhile the other warpgroup multiplies.
        begin_multiplies();
        #pragma unroll
        for (int step = 0; step < STEPS; step++) wgmma(sum, held[step], A_STEP(step), k + step);
        commit_multiplies();
        wait_for_multiplies(sum);
        if (me.lane == 0) arrive(EMPTY(ring));
    }
  % else:
        // Start multiplying it. The matrix cores read local memory themselves.
        begin_multiplies();
        #pragma unroll
        for (int step = 0; step < STEPS; step++) wgmma(sum, A_STEP(step), B_STEP(step), k + step);
        commit_multiplies();

        // The slab before it is done with, so free that stage.
        if (k > 0 && me.lane == 0) arrive(last_empty);
        last_empty = EMPTY(ring);
    }
    wait_for_multiplies(sum);
    if (me.lane == 0) arrive(last_empty);
  % endif
% endif
}

// ---- Finish: from the sums into C ----

// Applies alpha and beta to this wave's strip of the block, and writes it.
% if c_layout:
INLINE void finish(const real sum[STRIP_SUMS], Ring *ring, const Multiplier me, const Block block,
                   global const uchar *map, int matrix, real alpha, real beta) {
    // Two calls, so that each is compiled with no test of beta inside it.
    const int row = block.row, col = block.col;
    if (beta == 0) store_strip(map, row, col, matrix, sum, ring, me.patch, me.wave, me.lane, alpha, 0);
    else store_strip(map, row, col, matrix, sum, ring, me.patch, me.wave, me.lane, alpha, beta);
}
% else:
INLINE void finish(const real sum[STRIP_SUMS], Ring *ring, const Multiplier me, const Block block,
                   global result *c, const View view, real alpha, real beta) {
    const int row = block.row + me.row, col = block.col + me.col;
    const real scale = unless_stalled(ring, alpha);
    c += start_of(view, block.matrix);
  % if strategy.is_turned:
    #pragma unroll
    for (int q = 0; q < STRIP_QUADS; q++)
        write_quad(c, view, row, col, q, me.lane, &sum[4 * q], scale, beta);
  % else:
    write_strip(c, view, row, col, sum, (local real *)me.patch, scale, beta);
  % endif
}
% endif
<%def name="finish_slice()">\
    // A slice of K goes to `parts`.
    if (job.part >= 0) {
        sum[0] = unless_stalled(&ring, sum[0]);
% if strategy.gathers_itself:
        add_slices(parts, schedule, job, (global uint *)workspace, wave, lane,
                   c + start_of(c_view, job.block.matrix), c_view,
                   job.block.row + me.row, job.block.col + me.col, sum, alpha, beta);
% else:
        write_part(parts, job, c_view, me.row, me.col, sum);
% endif
        continue;
    }
</%def>
<% destination = "maps.c, MATRIX(c_view, result, c_start)" if c_layout else "c, c_view" %>\
${self.signature()} {
${self.begin()}\
    local uchar memory[STAGES * STAGE_BYTES + MULTIPLYING_WAVES * PATCH_BYTES + SWIZZLE_BYTES]
        __attribute__((aligned(LINE_BYTES)));
    local ulong barriers[2 * STAGES];
    local uchar *slabs = memory + -SHARED(memory) % SWIZZLE_BYTES;
    const uint wave = from_first_lane(get_local_id(0) / WAVE), lane = get_local_id(0) % WAVE;
    const Maps maps = find_maps(wave);

    if (wave >= MULTIPLYING_WAVES) {
        // The loader finds its first job while the other waves set up.
        uint index = get_group_id(0);
        Job job = job_at(index, schedule);
        if (!become_loader(wave)) return;
        // The phase before the first counts as over, so at parity 1 all stages are free.
        Ring ring = {slabs, barriers, .stage = 0, .parity = 1, .stalled = false};
        while (true) {
            const int a_matrix = MATRIX(a_view, stored, a_start);
            const int b_matrix = MATRIX(b_view, stored, b_start);
            load(&ring, maps, schedule, job, index, a_matrix, b_matrix);
            if (ring.stalled) return;
% if c_layout:
            if (beta != 0${" && job.part < 0" * splits})
                load_old_c(&ring, maps.c, job.block, MATRIX(c_view, result, c_start));
            if (ring.stalled) return;
% endif
            if ((index += get_num_groups(0)) >= schedule.jobs) return;
            job = job_at(index, schedule);
        }
    } else {
        const Multiplier me = become_multiplier(slabs, barriers, wave, lane);
        Ring ring = {slabs, barriers, .stage = 0, .parity = 0, .stalled = false};
% if adds_slices:
        if (lane == 0) prefetch_counter((global uint *)workspace, wave);
% endif
        real sum[STRIP_SUMS] = {0};
        for (uint index = get_group_id(0); index < schedule.jobs; index += get_num_groups(0)) {
            const Job job = job_at(index, schedule);
% if c_layout:
            if (index == get_group_id(0) && lane == 0) prefetch_map(maps.c);
% endif
            compute(sum, &ring, me, job.depth);
% if splits:
${finish_slice()}\
% endif
% if precision.emulates:
            const Finish how = FINISH_OF(job.block.matrix);
            finish_strip(&how, job.block.row + me.row, job.block.col + me.col, sum);
% endif
            finish(sum, &ring, me, job.block, ${destination}, alpha, beta);
        }
% if c_layout:
        if (lane == 0) wait_for_all_stores();
% endif
    }
}
