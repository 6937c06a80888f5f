<%inherit file="/decode/base.cl.mako"/>\
<%block name="about">\
// Quantised weights on the matrix cores of NVIDIA's Hopper. The last wave only orders copies from
// the copy engine. The others decode weights into their registers, as ${dtype}, and multiply:
//
//     b --copy engine--> a ring  --load--> codes --x scale--> weights --+
//                          of                                           +--wgmma--> sums
//     a --copy engine-->  slabs  ---------------------------------------+
//
// The weights are the instruction's 64 rows, so that its free side is the block's height.
// Instructions behind "//@" exist only in sm_90a. The host removes those marks from the PTX.
</%block>
<%def name="more_arguments()">\
//   schedule     What the kernel would otherwise work out from the views. See `Schedule` below.
//   a_buffer, a_fields  The two parts of a's tensor map. See `MapFields` below.
</%def>\
<%def name="more_parameters()"><% return [["const Schedule schedule", "global const void *a_buffer", "const MapFields a_fields"]] %></%def>\
<%def name="unused()"><% return {"block_at"} %></%def>\
<%
    format, in_halves = precision.b, strategy.scales_in_halves(precision)
    first_map = sum(self.parameters(), []).index("global const void *a_buffer")

    def for_columns(pattern):
        return ", ".join(map(pattern.format, range(tile_n)))
%>\
<%include file="../lib/weights.cl.mako" args="format=format, width=tile_n, panel=32, abreast=4, space='local', wants='codes' if in_halves else 'weights', has_prmt=True, in_pairs=True"/>

#define WAVE 32
#define TILE_N ${tile_n}  // columns of C for each lane; an instruction takes two
#define WAVE_N (8 * TILE_N)
#define WAVES_N (BLOCK_N / WAVE_N)
#define WAVES_K ${waves_k}
#define MULTIPLYING_WAVES (WAVES_N * WAVES_K)
#define BLOCK_K ${block_k}
#define WAVE_K (BLOCK_K / WAVES_K)
#define STEP_RUNS 4  // that are decoded while the step before is multiplied

// A stage holds boxes of a, each with a line of every row, and then the records of each panel.
#define STAGES ${stages}
#define LINE 64
#define BOX_BYTES (BLOCK_M * LINE * 2)
#define B_START (BLOCK_K / LINE * BOX_BYTES)
#define PANEL_BYTES (BLOCK_K / FORMAT_K * RECORD_BYTES)
#define STAGE_BYTES ${strategy.stage_bytes}
#define SUMS_PITCH (BLOCK_N + 4)

<%include file="/nvidia/lib/wave.cl.mako" args="unused={'sync_wave'}"/>
<%include file="/nvidia/lib/schedule.cl.mako"/>
<%include file="/nvidia/lib/barriers.cl.mako"/>
<%include file="/nvidia/lib/tma.cl.mako" args="first_map=first_map, has_several=False"/>
<%include file="/nvidia/lib/wgmma.cl.mako" args="opcode=strategy.opcode, count=block_m // 2, from_registers=True"/>
<%include file="/nvidia/lib/ring.cl.mako"/>
<%include file="/nvidia/lib/roles.cl.mako"/>

${self.find_records()}
// ---- Load: from global memory into the ring ----

// Bytes that lie together need no tensor map.
INLINE void load_bytes(local uchar *to, global const uchar *from, uint bytes, local ulong *gate) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
        "[%0], [%1], %2, [%3];"
        :: "r"(SHARED(to)), "l"(from), "r"(bytes), "r"(SHARED(gate)) : "memory");
}

// `left` is what remains of K. Past its end, the last record meets the zeros of a.
INLINE void fetch_b(const Ring *ring, int panel, global const uchar *from, int left) {
    local uchar *to = ring->slab + B_START + panel * PANEL_BYTES;
    if (left >= BLOCK_K) {
        load_bytes(to, from, PANEL_BYTES, ring->full);
        return;
    }
    #pragma unroll 1
    for (int record = 0; record < BLOCK_K / FORMAT_K; record++)
        load_bytes(to + record * RECORD_BYTES, from + min(record, left / FORMAT_K - 1) * RECORD_BYTES,
                   RECORD_BYTES, ring->full);
}

// Rows past the edge of a stay stale: what they add up to is never written.
INLINE void load(Ring *ring, const Job job, const View a_view,
                 global const uchar *panels[BLOCK_N / PANEL], uint bytes) {
    const int matrix = start_of(a_view, job.block.matrix) / 8;  // the map counts pieces of 16 bytes
    for (int k = 0; k < job.depth; k += BLOCK_K, advance(ring)) {
        await(EMPTY(ring), ring);
        if (ring->stalled) return;
        arrive_expecting(ring->full, bytes);
        #pragma unroll
        for (int i = 0; i < BLOCK_N / PANEL; i++)
            fetch_b(ring, i, panels[i] + (ulong)((uint)k / BLOCK_K) * PANEL_BYTES, job.depth - k);
        #pragma unroll
        for (int box = 0; box < BLOCK_K / LINE; box++)
            load_box(ring->slab + box * BOX_BYTES, first_map(), job.start + k + box * LINE,
                     job.block.row, matrix, ring->full);
    }
}

// ---- Compute: from the ring into the sums ----

% if not in_halves or format.has_float_codes:
// To the nearest, as the two halves of each word.
INLINE Words rounded_pairs(Floats low, Floats high) {
    uint pairs[TILE_N];
  % for i in range(tile_n):
    asm("cvt.rn.${dtype.ptx}x2.f32 %0, %1, %2;" : "=r"(pairs[${i}]) : "f"(high.s${i}), "f"(low.s${i}));
  % endfor
    return (Words)(${for_columns("pairs[{}]")});
}

% endif
% if in_halves:
<%include file="/nvidia/lib/codes.cl.mako" args="format=format"/>

INLINE Words times_pairs(Words x, Words y) {
    uint pairs[TILE_N];
  % for i in range(tile_n):
    asm("mul.f16x2 %0, %1, %2;" : "=r"(pairs[${i}]) : "r"(x.s${i}), "r"(y.s${i}));
  % endfor
    return (Words)(${for_columns("pairs[{}]")});
}

% endif
// The first two weights of a quad, or its last two, as ${dtype}. Each is rounded once.
INLINE Words two_weights(Record record, uint col, uint run, uint quad, uint last) {
% if not in_halves:
    return rounded_pairs(weights_of(record, col, run, quad, 2 * last),
                         weights_of(record, col, run, quad, 2 * last + 1));
% else:
    const Words codes = codes_of(record, col, run, quad);
    const Words values = (Words)(${for_columns("two_halves(codes.s{}, run, last)")});
  % if format.has_float_codes:
    // No one half holds every scale that is needed.
    const Floats scales = scales_of(record, col, run);
    const Floats first = fmin(scales * 0x1p14f, (Floats)0x1p15f), rest = fmax(scales * 0.5f, (Floats)1);
    return times_pairs(times_pairs(values, rounded_pairs(first, first)), rounded_pairs(rest, rest));
  % else:
    const ushort${tile_n} scales = D_BITS;
    return times_pairs(values, (Words)(${for_columns("as_uint(scales.s{0}{0})")}));
  % endif
% endif
}

// Of each 8 rows, lane 4g + t has rows 2t and 2t + 1, for one column and then for the next.
typedef real Sums[TILE_N / 2][WGMMA_SUMS];

// Starts multiplying the runs from `first` on. `records` and `a` are where the wave's K starts.
INLINE void multiply_step(Sums sums, Record records, ulong a, uint first, uint col, uint quad) {
    uint4 weights[STEP_RUNS][TILE_N / 2];
    #pragma unroll
    for (uint i = 0; i < STEP_RUNS; i++) {
        const Record record = records + (first + i) / (FORMAT_K / RUN) * RECORD_BYTES;
        const uint run = (first + i) % (FORMAT_K / RUN);
        const Words early = two_weights(record, col, run, quad, 0);
        const Words late = two_weights(record, col, run, quad, 1);
% for j, half in enumerate(["lo", "hi"] if tile_n == 4 else ["xy"]):
        weights[i][${j}] = settled((uint4)(early.${half}, late.${half}));
% endfor
    }
    begin_multiplies();
    #pragma unroll
    for (uint i = 0; i < STEP_RUNS; i++) {
        const uint k = (first + i) * RUN;
% for j in range(tile_n // 2):
        wgmma(sums[${j}], weights[i][${j}], a + (k / LINE * BOX_BYTES + k % LINE * 2) / UNIT, true);
% endfor
    }
    commit_multiplies();
}

INLINE void compute(Sums sums, Ring *ring, int depth, uint wave, uint lane) {
    const uint wave_n = wave % WAVES_N * WAVE_N, wave_k = wave / WAVES_N * WAVE_K;
    const uint own_b = B_START + wave_n / PANEL * PANEL_BYTES + wave_k / FORMAT_K * RECORD_BYTES;
    const uint col = wave_n % PANEL + lane / 4 * TILE_N;
    const ulong own_a = descriptor(ring->slab + wave_k / LINE * BOX_BYTES, 0);
    local ulong *last_empty = EMPTY(ring);
    #pragma unroll 1
    for (int k = 0; k < depth; k += BLOCK_K, advance(ring)) {
        const ulong a = own_a + ring->stage * (STAGE_BYTES / UNIT);
        await(ring->full, ring);
        #pragma unroll
        for (uint run = 0; run < WAVE_K / RUN; run += STEP_RUNS) {
            multiply_step(sums, ring->slab + own_b, a, run, col, lane % 4);
            // By now the slab before is done with, so free its stage.
            if (run == 0 && k > 0 && lane == 0) arrive(last_empty);
        }
        last_empty = EMPTY(ring);
    }
% for j in range(tile_n // 2):
    wait_for_multiplies(sums[${j}]);
% endfor
}

// ---- Finish: through local memory, where the waves' sums are added up, into C ----

// The loader has left by then.
INLINE void await_multipliers(void) {
    asm volatile("barrier.sync 1, %0;" :: "n"(MULTIPLYING_WAVES * WAVE) : "memory");
}

INLINE void share(local real *shares, Sums sums, const Ring *ring, uint wave, uint lane) {
    shares += (wave / WAVES_N * BLOCK_M + lane % 4 * 2) * SUMS_PITCH
        + wave % WAVES_N * WAVE_N + lane / 4 * TILE_N;
    sums[0][0] = unless_stalled(ring, sums[0][0]);
    await_multipliers();
    #pragma unroll
    for (int row = 0; row < BLOCK_M / 4; row++) {
        const int i = row / 2 * 4 + row % 2;
        *(local Floats *)(shares + (row / 2 * 8 + row % 2) * SUMS_PITCH) =
            (Floats)(${", ".join(f"sums[{j // 2}][i{' + 2' * (j % 2)}]" for j in range(tile_n))});
    }
    await_multipliers();
}

${self.signature()} {
    local uchar memory[${strategy.ring_bytes} + SWIZZLE_BYTES] __attribute__((aligned(128)));
    local ulong barriers[2 * STAGES];
    local uchar *slabs = memory + -SHARED(memory) % SWIZZLE_BYTES;
    const uint id = get_local_id(0), wave = from_first_lane(id / WAVE), lane = id % WAVE;
    if (id == 0) prefetch_map(first_map());
    if (id < 2 * STAGES) {
        init_barrier(&barriers[id], id < STAGES ? 1 : MULTIPLYING_WAVES);
        fence_for_engine();
    }
    const Job job = job_at(get_group_id(0), schedule);

    if (wave >= MULTIPLYING_WAVES) {
        global const uchar *panels[BLOCK_N / PANEL];
        #pragma unroll
        for (int i = 0; i < BLOCK_N / PANEL; i++)
            panels[i] = first_record(b, b_view, job, job.block.col + i * PANEL);
        // The phase before the first counts as over, so at parity 1 all stages are free.
        Ring ring = {slabs, barriers, .stage = 0, .parity = 1, .stalled = false};
        if (become_loader(wave)) load(&ring, job, a_view, panels, schedule.stage_bytes);
    } else {
        await_set_up();
% if strategy.lends_registers:
        borrow_registers();
% endif
        Ring ring = {slabs, barriers, .stage = 0, .parity = 0, .stalled = false};
        Sums sums = {{0}};
        compute(sums, &ring, job.depth, wave, lane);
        local real *shares = (local real *)slabs;
        share(shares, sums, &ring, wave, lane);
        const int right = id % BLOCK_N, rows = min(BLOCK_M, c_view.rows - job.block.row);
        #pragma unroll 4
        for (int down = id / BLOCK_N; down < rows; down += MULTIPLYING_WAVES * WAVE / BLOCK_N) {
            real total = 0;
            #pragma unroll
            for (int other = 0; other < WAVES_K; other++)
                total += shares[(other * BLOCK_M + down) * SUMS_PITCH + right];
            WRITE(down, right, total);
        }
    }
}
