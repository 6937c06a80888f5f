<%inherit file="/nvidia/tensor.cl.mako"/>\
<%block name="about">\
// Matrix cores on NVIDIA's ${"Ampere and later" if strategy.copies_async else "Turing"}. Every wave both copies and multiplies:
//
% if strategy.copies_async:
//     global --fetch--> a ring of STAGES slabs --read--> fragments --multiply--> sums
//            cp.async                          ldmatrix            mma.sync
//            STAGES - 1 slabs ahead            a step ahead
% else:
//     global --fetch--> registers --stage--> two slabs --read--> fragments --multiply--> sums
//            two slabs ahead                           ldmatrix            mma.sync
% endif
</%block>
% if precision.has_halves:
#define HALF_RUN ${strategy.step_depth}  // rows of K in a fragment
#define STEP_K (2 * HALF_RUN)  // high halves, and then their low ones
% else:
#define STEP_K ${strategy.step_depth}  // rows of K in a fragment
% endif
#define GROUP 8  // columns of an operand that a wave reads together
#define WORDS ${strategy.words}  // registers in a lane's share of a group, for one step
% if any(map(strategy.uses_ldmatrix, layouts)):
#define PIECE (PIECE_BYTES / ELEMENT_BYTES)
% endif
#define STRIPS (WAVE_M / STRIP_ROWS)
#define LOCAL_BYTES ${strategy.local_bytes}
typedef ${"double" if precision.is_double else "uint"} word;

<%include file="/nvidia/lib/mma.cl.mako"/>

// One step of K, for each group of rows and each group of columns of the wave's sums.
typedef struct {
    word a[WAVE_M / GROUP][WORDS], b[WAVE_N / GROUP][WORDS];
} Fragments;

// One work-item's share of copying an operand.
typedef struct {
    global const stored *from;  // its first piece of the next slab
    int cols, rows;  // how many are left, from there on
    uint to;  // where in a stage that piece goes
} Copy;

// The address of place(x + dx, k + dk), from place(x, k) and place(dx, dk). Whole lines are added to
// the pointer last, so they fold into the read and take no registers.
INLINE local uchar *moved(local uchar *stage, uint place, uint by) {
    return stage + (place ^ by % LINE_BYTES) + by / LINE_BYTES * LINE_BYTES;
}
% for side, layout in zip(strategy.sides, layouts):
<%
    a, A, M = side.letters
    copiers = min(32, strategy.slab_depth // layout.vector)
%>
#define ${A}_WIDTH ${layout.vector}  // elements in each copy
#define ${A}_COPIERS ${copiers}  // neighbours that share a line, since each further line slows a wave's copy

// The byte at which ${a}'s slab holds row k of column x.
INLINE uint ${a}_place(uint x, uint k) {
  % if layout.along_k:
    const uint line = x, byte = k * sizeof(stored);
  % else:
    const uint line = x / LINE * BLOCK_K + k, byte = x % LINE * sizeof(stored);
  % endif
  % if strategy.line_bytes == 64:
    return line * LINE_BYTES + (byte ^ line / 2 % 4 * PIECE_BYTES);  // two lines span the banks
  % elif strategy.uses_ldmatrix(layout):
    return line * LINE_BYTES + (byte ^ line % 8 * PIECE_BYTES);  // ldmatrix reads 8 lines at once
  % else:
    return line * LINE_BYTES + (byte ^ line % 4 * 2 * PIECE_BYTES);  // two pieces of 4 lines at once
  % endif
}

INLINE Copy locate_${a}(global const stored *${a}, const View view, const Job job, uint id) {
    const uint line = id / ${A}_COPIERS, along = id % ${A}_COPIERS * ${A}_WIDTH;
  % if layout.along_k:
    const int x = line, k = along;
  % else:
    const int x = line / BLOCK_K * LINE + along, k = line % BLOCK_K;
  % endif
    Copy copy;
    copy.from = ${a} + start_of(view, job.block.matrix) + (job.block.${side.edge} + x) * view.col_stride
        + (job.start + k) * view.row_stride;
    copy.cols = view.cols - job.block.${side.edge} - x;
    copy.rows = ${"min(job.depth, view.rows - job.start)" if splits else "view.rows"} - k;
    copy.to = ${A}_START + ${a}_place(x, k);
    return copy;
}

<% is_odd, is_held = layout.vector * dtype.size == 2, not strategy.copies_async %>\
  % if is_held:
#define ${A}_HELD (BLOCK_${M} * ${A}_COPIERS / WORK_ITEMS)  // a work-item's pieces of a slab

// The next slab, from global memory into registers. Zeros stand in past an edge.
INLINE void fetch_${a}(Copy *copy, const View view, uint4 held[${A}_HELD]) {
  % else:
// Starts copying the next slab from global memory into a stage. Zeros stand in past an edge.
INLINE void fetch_${a}(Copy *copy, const View view, local uchar *stage) {
  % endif
  % if is_odd:
    // cp.async cannot copy two bytes. They go through registers, loaded first to wait for memory once.
    stored held[BLOCK_${M} * LINE / WORK_ITEMS];
    #pragma unroll
    for (int stores = 0; stores < 2; stores++)
  % endif
    #pragma unroll
    for (int line = 0${", i = 0" * (is_odd or is_held)}; line < BLOCK_${M}; line += WORK_ITEMS / ${A}_COPIERS) {
  % for along in c_for("along", "LINE", strategy.slab_depth // (copiers * layout.vector), step=f"{A}_COPIERS * {A}_WIDTH"):
    % if layout.along_k:
        const int x = line, k = ${along};
        global const stored *from = copy->from + x * view.col_stride + k;
    % else:
        const int x = line / BLOCK_K * LINE${plus(along)}, k = line % BLOCK_K;
        global const stored *from = copy->from + x + k * view.row_stride;
    % endif
    % if not is_held:
        local uchar *to = moved(stage, copy->to, ${a}_place(x, k));
    % endif
    % if is_held:
<% wide, deep = ("1", f"{A}_WIDTH")[::1 if layout.along_k else -1] %>\
        const bool is_inside = x + ${wide} <= copy->cols && k + ${deep} <= copy->rows;
        held[i++] = is_inside ? *(global const uint4 *)from : (uint4)0;
    % elif is_odd:
        if (stores) *(local stored *)to = held[i++];
        else held[i++] = x < copy->cols && k < copy->rows ? *from : 0;
    % else:
        copy_async_${layout.vector * dtype.size}(to, from, x < copy->cols && k < copy->rows);
    % endif
  % endfor
    }
    copy->from += BLOCK_K${"" if layout.along_k else " * view.row_stride"};
    copy->rows -= BLOCK_K;
}
  % if is_held:

// From registers into local memory. Pieces a multiple of 8 lines apart are swizzled alike.
INLINE void stage_${a}(const Copy *copy, const uint4 held[${A}_HELD], local uchar *stage) {
    #pragma unroll
    for (int i = 0; i < ${A}_HELD; i++)
        *(local uint4 *)(stage + copy->to + i * WORK_ITEMS * PIECE_BYTES) = held[i];
}
  % endif

// Where in a stage this lane's reads begin, if its wave's sums begin at column `x` of ${a}.
INLINE uint first_read_of_${a}(uint x, uint lane) {
  % if strategy.uses_ldmatrix(layout):
    // Each lane names a row of one of four matrices, in the order in which mma() takes them.
    % if a == "a":
    const uint group = lane / GROUP % 2, piece = lane / (2 * GROUP), row = lane % GROUP;
    % else:
    const uint group = lane / (2 * GROUP), piece = lane / GROUP % 2, row = lane % GROUP;
    % endif
    % if layout.along_k:
    return ${A}_START + ${a}_place(x + group * GROUP + row, piece * PIECE);
    % else:
    return ${A}_START + ${a}_place(x + group * GROUP, piece * PIECE + row);
    % endif
  % else:
    return ${A}_START + ${a}_place(x + lane / COLUMN_LANES, lane % COLUMN_LANES);
  % endif
}

// From local memory into fragments: the step that begins at row k of the slab.
INLINE void read_${a}(Fragments *f, local uchar *stage, uint first, int k) {
  % if strategy.uses_ldmatrix(layout):
    #pragma unroll
    for (int i = 0; i < WAVE_${M} / GROUP; i += 2) {
        const uint4 words = load_matrices${"" if layout.along_k else "_transposed"}(moved(stage, first, ${a}_place(GROUP * i, k)));
        f->${a}[i][0] = ${rounded("words.s0")};
    % if a == "a":
        f->a[i + 1][0] = ${rounded("words.s1")};
        f->a[i][1] = ${rounded("words.s2")};
    % else:
        f->b[i][1] = ${rounded("words.s1")};
        f->b[i + 1][0] = ${rounded("words.s2")};
    % endif
        f->${a}[i + 1][1] = ${rounded("words.s3")};
    }
  % else:
    // A word at a time, since ldmatrix cannot arrange elements of this size in this direction.
    #pragma unroll
    for (int i = 0; i < WAVE_${M} / GROUP; i++) {
    % for w in c_for("w", "WORDS", strategy.words):
        local const uchar *from = moved(stage, first, ${a}_place(GROUP * i, k${plus("COLUMN_LANES", w)}));
        f->${a}[i][${w}] = ${rounded("*(local const word *)from")};
    % endfor
    }
  % endif
}
% endfor

INLINE void multiply(real sum[STRIPS][STRIP_SUMS], const Fragments *f${", const Fragments *low" if precision.has_halves else ""}) {
    #pragma unroll
    for (int i = 0; i < STRIPS; i++)
        #pragma unroll
        for (int step = 0; step < WAVE_N / GROUP; step++) {
            // Strips snake back and forth, so that every instruction shares registers with the last.
            const int j = i % 2 ? WAVE_N / GROUP - 1 - step : step;
% if strategy.sums_in_runs:
            // The matrix cores ${self.sums_fault()},
            // so each step starts from zero.
            real run[MMA_SUMS] = {0};
  % if precision.has_halves:
            mma(run, low->a[2 * i], low->a[2 * i + 1], f->b[j]);
            mma(run, f->a[2 * i], f->a[2 * i + 1], low->b[j]);
  % endif
            mma(run, f->a[2 * i], f->a[2 * i + 1], f->b[j]);
            #pragma unroll
            for (int s = 0; s < MMA_SUMS; s++) sum[i][MMA_SUMS * j + s] += run[s];
% else:
            mma(&sum[i][MMA_SUMS * j], f->a[2 * i], f->a[2 * i + 1], f->b[j]);
% endif
        }
}

${self.signature()} {
${self.begin()}\
    local uchar slabs[LOCAL_BYTES] __attribute__((aligned(LINE_BYTES)));
    const Job job = JOB_AT(get_group_id(0));
    const Block block = job.block;
    const uint id = get_local_id(0), wave = id / WAVE, lane = id % WAVE;
    const uint wave_m = wave / (BLOCK_N / WAVE_N) * WAVE_M, wave_n = wave % (BLOCK_N / WAVE_N) * WAVE_N;
    Copy a_copy = locate_a(a, a_view, job, id);
    const uint a_first = first_read_of_a(wave_m, lane);
    Copy b_copy = locate_b(b, b_view, job, id);
    const uint b_first = first_read_of_b(wave_n, lane);

<% is_narrow = strategy.copies_narrowly(layouts) %>\
% if strategy.copies_async:
    // Fill all stages but one, and wait for the first.
% if is_narrow:
    // Narrow copies take many instructions, so slabs past the end of K are skipped.
% endif
    #pragma unroll
    for (int early = 0; early < STAGES - 1; early++) {
% if is_narrow:
        if (early == 0 || early * BLOCK_K < job.depth) {
% endif
        fetch_a(&a_copy, a_view, slabs + early * STAGE_BYTES);
        fetch_b(&b_copy, b_view, slabs + early * STAGE_BYTES);
% if is_narrow:
        }
% endif
        commit_copies();
    }
    wait_for_oldest_copies();
% else:
    // Stage the first slab, and fetch the second.
    uint4 a_held[A_HELD], b_held[B_HELD];
    fetch_a(&a_copy, a_view, a_held);
    fetch_b(&b_copy, b_view, b_held);
${pass_on_slab("slabs")}\
% endif
    barrier(CLK_LOCAL_MEM_FENCE);

    real sum[STRIPS][STRIP_SUMS] = {{0}};
    uint stage = 0${", free_stage = STAGES - 1" * strategy.copies_async};
    Fragments now, next;
    read_a(&now, slabs, a_first, 0);
    read_b(&now, slabs, b_first, 0);
% if precision.has_halves:
    Fragments low_now, low_next;
    read_a(&low_now, slabs, a_first, HALF_RUN);
    read_b(&low_now, slabs, b_first, HALF_RUN);
% endif
    for (int left = job.depth; left > 0; left -= BLOCK_K) {
% if is_narrow:
        const bool has_more = left > (STAGES - 1) * BLOCK_K;
% endif
        #pragma unroll
        for (int k = 0; k < BLOCK_K; k += STEP_K) {
% if strategy.copies_async:
            // Fetch a later slab into the free stage, spread over the first two steps.
            if (k == 0${" && has_more" * is_narrow}) fetch_a(&a_copy, a_view, slabs + free_stage * STAGE_BYTES);
            if (k == STEP_K) {
                ${"if (has_more) " * is_narrow}fetch_b(&b_copy, b_view, slabs + free_stage * STAGE_BYTES);
                commit_copies();
            }

            // In the last step, wait for the next slab and move on to it.
            if (k == BLOCK_K - STEP_K) {
                wait_for_oldest_copies();
                barrier(CLK_LOCAL_MEM_FENCE);
                free_stage = stage;
                stage = stage == STAGES - 1 ? 0 : stage + 1;
            }
% else:
            // In the last step, stage the next slab, fetch the one after it, and move on.
            if (k == BLOCK_K - STEP_K) {
                stage = STAGES - 1 - stage;
${pass_on_slab("slabs + stage * STAGE_BYTES")}\
                barrier(CLK_LOCAL_MEM_FENCE);
            }
% endif

            // Read the next step, and multiply this one.
            read_a(&next, slabs + stage * STAGE_BYTES, a_first, (k + STEP_K) % BLOCK_K);
            read_b(&next, slabs + stage * STAGE_BYTES, b_first, (k + STEP_K) % BLOCK_K);
% if precision.has_halves:
            read_a(&low_next, slabs + stage * STAGE_BYTES, a_first, (k + STEP_K) % BLOCK_K + HALF_RUN);
            read_b(&low_next, slabs + stage * STAGE_BYTES, b_first, (k + STEP_K) % BLOCK_K + HALF_RUN);
            multiply(sum, &now, &low_now);
            low_now = low_next;
% else:
            multiply(sum, &now);
% endif
            now = next;
        }
    }
% if strategy.copies_async:
    wait_for_all_copies();
% endif

% if precision.emulates:
    const Finish finish = FINISH_OF(block.matrix);
    #pragma unroll
    for (int i = 0; i < STRIPS; i++)
        finish_strip(&finish, block.row + wave_m + i * STRIP_ROWS, block.col + wave_n, sum[i]);

% endif
% if last_gathers:
${self.gather_if_last()}\
% elif splits:
    // A slice of K leaves its sums as they are.
    if (job.part >= 0) {
        #pragma unroll
        for (int i = 0; i < STRIPS; i++)
            write_part(parts, job, c_view, wave_m + i * STRIP_ROWS, wave_n, sum[i]);
        return;
    }
% endif
    // Write the sums. The slabs' memory becomes the waves' patches.
    barrier(CLK_LOCAL_MEM_FENCE);
    local real *patch = (local real *)slabs + wave * STRIP_ROWS * PATCH_PITCH;
    c += start_of(c_view, block.matrix);
    #pragma unroll
    for (int i = 0; i < STRIPS; i++)
        write_strip(c, c_view, block.row + wave_m + i * STRIP_ROWS, block.col + wave_n, sum[i], patch,
                    alpha, beta);
}

<%def name="unused()"><% return {"write_element"} %></%def>

<%def name="pass_on_slab(stage)">\
    stage_a(&a_copy, a_held, ${stage});
    stage_b(&b_copy, b_held, ${stage});
    fetch_a(&a_copy, a_view, a_held);
    fetch_b(&b_copy, b_view, b_held);
</%def>

<%def name="rounded(word)">\
% if precision.rounds_inputs:
round_input(${word})\
% else:
${word}\
% endif
</%def>
