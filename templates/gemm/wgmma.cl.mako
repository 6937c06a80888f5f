## Matrix cores on NVIDIA's Hopper. One work-group stays on each compute unit and takes block after
## block. Its last wave only orders copies; the others only multiply, in teams of four:
##
##     global --copy engine--> a ring of STAGES slabs --wgmma--> sums --copy engine--> C
##                               full[stage] ->   <- empty[stage]
##
## The engine loads the next block's slabs while this block's sums are being written. With a beta,
## the old block of C follows the last slab round the ring.
<%inherit file="tensor.cl.mako"/>\
<% operands = strategy.operands(along_k) %>\
#define MULTIPLYING_WAVES (WORK_ITEMS / 32 - 1)
#define RESULT_LINE (128 / (int)sizeof(result))
#define BOX_BYTES (16 * 128)
#define BOXES_IN_STRIP (WAVE_N / RESULT_LINE)
#define BOXES_KEPT ${strategy.boxes_kept(c_dtype)}
#define PATCH_BYTES ${strategy.patch_bytes}
#define PATIENCE (1 << 22)

<%include file="../lib/ptx/barriers.cl.mako"/>
<%include file="../lib/ptx/tma.cl.mako"/>
<%include file="../lib/ptx/wgmma.cl.mako"/>

// A position in the ring of slabs.
typedef struct {
    uint stage, parity;
    bool stalled;
} Cursor;

INLINE void advance(Cursor *cursor) {
    if (++cursor->stage == STAGES) {
        cursor->stage = 0;
        cursor->parity ^= 1;
    }
}

// Gives up for good after far longer than a copy can take, so a fault never hangs the device.
INLINE void await(local ulong barriers[STAGES], Cursor *cursor) {
    if (phase_is_over(&barriers[cursor->stage], cursor->parity)) return;
    #pragma unroll 1
    for (uint tries = cursor->stalled ? PATIENCE : 0; tries < PATIENCE; tries++)
        if (phase_is_over(&barriers[cursor->stage], cursor->parity)) return;
    cursor->stalled = true;
}

// How wgmma finds an operand: its address, the bytes between boxes and between groups of eight
// lines, each in units of 16, and the 128-byte swizzle.
INLINE ulong descriptor(local const uchar *first) {
    return (SHARED(first) & 0x3ffff) / 16 | (ulong)(BLOCK_K * 128 / 16) << 16 | (ulong)(1024 / 16) << 32 | 1ul << 62;
}

// A matrix's coordinate on the third axis of its stack's map.
#define MATRIX(view, element) ((start_of(view, block.matrix) - view.offset) / (16 / (int)sizeof(element)))

// Where a wave's strip starts in the block.
#define STRIP_ROW(wave) ((wave) / 4 / (BLOCK_N / WAVE_N) * 64 + (wave) % 4 * 16)
#define STRIP_COL(wave) ((wave) / 4 % (BLOCK_N / WAVE_N) * WAVE_N)

<%def name="more_arguments()">global uchar *maps, const View maps_view, </%def>

${self.signature()} {
    local uchar memory[STAGES * STAGE_BYTES + MULTIPLYING_WAVES * PATCH_BYTES + 1024] __attribute__((aligned(128)));
    local uint drafts[3][32] __attribute__((aligned(128)));
    local ulong full[STAGES], empty[STAGES];
    local uchar *slabs = memory + (-SHARED(memory) & 1023);  // the swizzle repeats every 1024 bytes
    const uint wave = from_first_lane(get_local_id(0) / 32), lane = get_local_id(0) % 32;
    const uint jobs = JOBS;
    maps += get_group_id(0) * sizeof drafts;
    global const uchar *a_map = maps, *b_map = maps + 128, *c_map = maps + 256;

    // Each work-group writes its own tensor maps, which saves a launch and any CUDA library.
    if (wave < ${3 if c_aligned else 2}) {
        drafts[wave][lane] = 0;
        sync_wave();
% for index, each in enumerate(operands):
<% x = each.name %>\
        if (wave == ${index} && lane == 0)
  % if each.along_k:
            draft_map(drafts[wave], ${x} + ${x}_view.offset, ${x}_view.rows, ${x}_view.cols, ${x}_view.col_stride * sizeof(stored), LINE, ${lines(each)}, false);
  % else:
            draft_map(drafts[wave], ${x} + ${x}_view.offset, ${x}_view.cols, ${x}_view.rows, ${x}_view.row_stride * sizeof(stored), LINE, BLOCK_K, false);
  % endif
% endfor
        if (wave == 2 && lane == 0)
            draft_map(drafts[wave], c + c_view.offset, c_view.cols, c_view.rows, c_view.row_stride * sizeof(result), RESULT_LINE, 16, true);
        sync_wave();
        publish_map(maps + 128 * wave, drafts[wave]);
    } else if (wave == MULTIPLYING_WAVES && lane < STAGES) {
        init_barrier(&full[lane], 1);
        init_barrier(&empty[lane], MULTIPLYING_WAVES);
        fence_for_engine();
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

    if (wave == MULTIPLYING_WAVES) {
        if (lane == 0) {
            ${order_copies(operands)}\
        }
    } else {
        ${multiply(operands)}\
    }
}

## Of an operand's part of a slab. A narrow one leaves the rest stale, and those sums are dropped.
<%def name="lines(each)">\
${f"min(BLOCK_{each.axis.upper()}, {each.name}_view.cols)" if each.along_k else f"BLOCK_{each.axis.upper()}"}\
</%def>

<%def name="each_job()">\
    for (uint index = get_group_id(0); index < jobs; index += get_num_groups(0)) {
        const Job job = JOB_AT(index);
        const Block block = job.block;\
</%def>

<%def name="order_copies(operands)">\
    acquire_map(a_map);
    acquire_map(b_map);
    Cursor cursor = {0, 1, false};  // the phase before the first counts as over: all slabs are free
    ${each_job()}
        const int a_matrix = MATRIX(a_view, stored), b_matrix = MATRIX(b_view, stored);
        for (int k = job.start; k < job.start + job.depth; k += BLOCK_K, advance(&cursor)) {
            local uchar *slab = slabs + cursor.stage * STAGE_BYTES;
            await(empty, &cursor);
            if (cursor.stalled) return;
            arrive_expecting(&full[cursor.stage], (${" + ".join(capture(lines, each) for each in operands)}) * 128);
% for each in operands:
<% x = each.name %>\
  % if each.along_k:
            load_box(slab + ${each.start}, ${x}_map, k, block.${each.edge}, ${x}_matrix, &full[cursor.stage]);
  % else:
            #pragma unroll
            for (int x = 0; x < BLOCK_${each.axis.upper()}; x += LINE)
                load_box(slab + ${each.start} + x * 128, ${x}_map, block.${each.edge} + x, k, ${x}_matrix, &full[cursor.stage]);
  % endif
% endfor
        }
% if c_aligned:
        if (beta != 0${" && job.part < 0" if splits else ""}) {
            ${order_old_boxes()}\
        }
% endif
    }
</%def>

## Each stage takes one box for every wave.
<%def name="order_old_boxes()">\
    if (index == get_group_id(0)) acquire_map(c_map);
    const int c_matrix = MATRIX(c_view, result);
    #pragma unroll 1
    for (int part = 0; part < BOXES_IN_STRIP; part++, advance(&cursor)) {
        await(empty, &cursor);
        if (cursor.stalled) return;
        arrive_expecting(&full[cursor.stage], MULTIPLYING_WAVES * BOX_BYTES);
        #pragma unroll 1
        for (int each = 0; each < MULTIPLYING_WAVES; each++)
            load_box(slabs + cursor.stage * STAGE_BYTES + each * BOX_BYTES, c_map, block.col + STRIP_COL(each) + part * RESULT_LINE, block.row + STRIP_ROW(each), c_matrix, &full[cursor.stage]);
    }
</%def>

<%def name="multiply(operands)">\
    const uint strip_row = STRIP_ROW(wave), strip_col = STRIP_COL(wave);
    const ulong a_first = descriptor(slabs + strip_row / 64 * 64 * 128), b_first = descriptor(slabs + A_BYTES + strip_col * 128);
    local uchar *patch = slabs + STAGES * STAGE_BYTES + wave * PATCH_BYTES;
    real sum[2 * TILE_N] = {0};
    Cursor cursor = {0, 0, false};
% if c_aligned:
    if (lane == 0) acquire_map(c_map);
% endif
    ${each_job()}
        uint last_stage = 0;
        for (int k = 0; k < job.depth; k += BLOCK_K, advance(&cursor)) {
            const uint slab = cursor.stage * (STAGE_BYTES / 16);
            await(full, &cursor);
            begin_multiplies();
            // A step is a quarter of each line, or of the lines.
            #pragma unroll
            for (int step = 0; step < 4; step++)
                wgmma(sum, ${", ".join(f"{each.name}_first + slab + step * ({32 if each.along_k else 'BLOCK_K / 4 * 128'} / 16)" for each in operands)}, k + step);
            commit_multiplies();
            if (k > 0 && lane == 0) arrive(&empty[last_stage]);
            last_stage = cursor.stage;
        }
        wait_for_multiplies(sum);
        if (lane == 0) arrive(&empty[last_stage]);

% if splits:
        if (job.part >= 0) {
            if (cursor.stalled) sum[0] = NAN;
            write_part(parts, job, c_view, strip_row, strip_col, sum);
            continue;
        }
% endif
        const int row = block.row + strip_row, col = block.col + strip_col;
        const real scale = cursor.stalled ? NAN : alpha;  // never a plausible wrong answer
% if c_aligned:
        const int c_matrix = MATRIX(c_view, result);
        if (beta == 0) {
            ${store_boxes(adds_old=False)}\
        } else {
            ${store_boxes(adds_old=True)}\
        }
% else:
        write_strip(c + start_of(c_view, block.matrix), c_view, row, col, sum, (local real *)patch, scale, beta);
% endif
    }
% if c_aligned:
    if (lane == 0) wait_for_all_stores();
% endif
</%def>

## The fast way out: the wave lays its strip in boxes of 16 lines and leaves them to the engine.
<%def name="store_boxes(adds_old)">\
    #pragma unroll
    for (int part = 0; part < BOXES_IN_STRIP; part++) {
        local uchar *box = patch + part % BOXES_KEPT * BOX_BYTES;
% if adds_old:
        local const uchar *old_box = slabs + cursor.stage * STAGE_BYTES + wave * BOX_BYTES;
        await(full, &cursor);
        const real old_scale = cursor.stalled ? NAN : beta;
% endif
        if (lane == 0) wait_for_oldest_store();
        sync_wave();
        #pragma unroll
        for (int i = 0; i < RESULT_LINE / 2; i += 2) {
            const uint line = lane / 4 + i % 4 * 4, byte = (i / 4 * 8 + lane % 4 * 2) * sizeof(result);
            const uint place = line * 128 + (byte ^ lane / 4 * 16);
            const float2 sums = (float2)(sum[part * RESULT_LINE / 2 + i], sum[part * RESULT_LINE / 2 + i + 1]);
% if adds_old:
            const ${stored(c_dtype, 2)} old = *(local const ${stored(c_dtype, 2)} *)(old_box + place);
            const float2 olds = (float2)(${", ".join(convert(c_dtype, dtype.sum, 1, f"old.{x}") for x in "xy")});
            // Not scale * sums: the compiler would hoist what both branches share, and spill it.
            const float2 pair = fma((float2)scale, sums, old_scale * olds);
% else:
            const float2 pair = scale * sums;
% endif
% if c_dtype.size == 2:
            *(local uint *)(box + place) = round_pair(pair.x, pair.y);
% else:
            *(local float2 *)(box + place) = pair;
% endif
        }
        fence_for_engine();
        sync_wave();
        if (lane == 0) store_box(box, c_map, col + part * RESULT_LINE, row, c_matrix);
% if adds_old:
        if (lane == 0) arrive(&empty[cursor.stage]);
        advance(&cursor);
% endif
    }
</%def>
