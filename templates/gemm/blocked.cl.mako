## The skeleton of every blocked strategy. A strategy adds only `accumulate`: the loop over K that
## brings fragments of the operands into registers and calls multiply() on them.
<%inherit file="base.cl.mako"/>\
<%namespace name="hooks" file="/${context['strategy'].vendor.hooks}/hooks.cl.mako"/>\
<%
    m, n = strategy.sides
    # A GPU must unroll a loop over registers, or they go to memory. A CPU would only build slowly.
    unroll_edge = "1" if strategy.device.kind == "cpu" else ""
    is_patched = context.get("patch_pitch")  # whether C goes through local memory
%>\
// A block is divided into a panel for each wave, and a panel into a tile for each of its lanes.
//
//     block: a work-group      panel: a wave                 tile: a work-item
//     +---------+---------+    +-----------+-----------+
//     |  panel  |  panel  |    |0 1 2 3    |0 1 2 3    |     Lane 0's tile is the pieces marked 0,
//     +---------+---------+    |4 5 6 7    |4 5 6 7    |     each a vector wide. Lanes interleave,
//     |  panel  |  panel  |    +-----------+-----------+     so a wave's reads are contiguous.
//     +---------+---------+    |0 1 2 3    |0 1 2 3    |
//                              |4 5 6 7    |4 5 6 7    |
#define TILE_M ${m.tile}
#define TILE_N ${n.tile}
#define VECTOR_M ${m.vector}
#define VECTOR_N ${n.vector}
#define LANES_M ${m.lanes}
#define LANES_N ${n.lanes}
#define PANEL_M (LANES_M * TILE_M)
#define PANEL_N (LANES_N * TILE_N)

// How far row i and column j of a tile are from its corner.
#define DOWN(i) ((i) / VECTOR_M * LANES_M * VECTOR_M + (i) % VECTOR_M)
% if precision.emulates or not is_patched:
#define RIGHT(j) ((j) / VECTOR_N * LANES_N * VECTOR_N + (j) % VECTOR_N)
% endif

#define ELEMENT(vectors, i) (((real *)(vectors))[i])
typedef ${stored(precision.sums, n.vector)} vector;
% if not is_patched:
typedef ${stored(c_dtype, n.vector)} result_vector;
% endif

<%include file="../lib/jobs.cl.mako" args="finds_jobs=precision.emulates or not context.get('square')"/>

// One step of K: the part of a row of each operand that this work-item's tile needs.
typedef struct {
    ${stored(precision.sums, m.vector)} a[TILE_M / VECTOR_M];
    vector b[TILE_N / VECTOR_N];
} Fragments;

// Adds the outer product of the two fragments to the tile.
INLINE void multiply(vector sum[TILE_M][TILE_N / VECTOR_N], const Fragments *f) {
    #pragma unroll
    for (int i = 0; i < TILE_M; i++)
        #pragma unroll
${hooks.multiply_row()}\
${hooks.after_multiply()}\
}
% if "move_sums" not in self.unused():

// A sum that has grown large rounds away most of each new term. This sets it aside and starts anew.
INLINE void move_sums(vector to[TILE_M][TILE_N / VECTOR_N], vector from[TILE_M][TILE_N / VECTOR_N]) {
    #pragma unroll
    for (int i = 0; i < TILE_M; i++)
        #pragma unroll
        for (int j = 0; j < TILE_N / VECTOR_N; j++) {
            to[i][j] += from[i][j];
            from[i][j] = 0;
        }
}
% endif
% if not is_patched:

INLINE void write_vector(global result_vector *c, vector sum, real alpha, real beta) {
    EPILOGUE(vector, sum, ${convert(c_dtype, precision.sums, n.vector, "*c")}, alpha, beta);
    *c = ${convert(precision.sums, c_dtype, n.vector, "sum")};
}
% endif

${next.body()}

${self.signature()} {
${self.begin()}\
    // Find this work-item's tile.
${self.take_job()}\
    const Block block = job.block;
    const uint id = get_local_id(0), wave = id / (LANES_M * LANES_N), lane = id % (LANES_M * LANES_N);
    const int panel_m = wave / (BLOCK_N / PANEL_N) * PANEL_M;
    const int panel_n = wave % (BLOCK_N / PANEL_N) * PANEL_N;
% if n.lanes % 2 == 0:
    // Lanes zigzag in pairs, so that neighbours read one address and the read is a broadcast.
    const int lane_m = lane / 2 % LANES_M * VECTOR_M;
    const int lane_n = (lane / (2 * LANES_M) * 2 + lane % 2) * VECTOR_N;
% else:
    const int lane_m = lane / LANES_N * VECTOR_M, lane_n = lane % LANES_N * VECTOR_N;
% endif
    const int depth = job.depth;
    vector sum[TILE_M][TILE_N / VECTOR_N] = {{0}};

    ${self.accumulate()}

    const int row = block.row${self.idle_rows()} + panel_m + lane_m;
    const int col = block.col + panel_n + lane_n;
% if precision.emulates:
    const Finish finish = FINISH_OF(block.matrix);
    #pragma unroll ${unroll_edge}
    for (int i = 0; i < TILE_M; i++)
        #pragma unroll ${unroll_edge}
        for (int j = 0; j < TILE_N; j++)
            ELEMENT(sum[i], j) = finished(&finish, ELEMENT(sum[i], j), row + DOWN(i), col + RIGHT(j));
% endif
% if last_gathers:
${self.gather_if_last()}\
% elif splits:
    // A slice of K leaves its sums as they are.
    if (job.part >= 0) {
        parts += (job.part * BLOCK_M + panel_m + lane_m) * BLOCK_N + panel_n + lane_n;
        #pragma unroll
        for (int i = 0; i < TILE_M; i++)
            if (row + DOWN(i) < c_view.rows) {
                #pragma unroll
                for (int j = 0; j < TILE_N / VECTOR_N; j++)
                    ((global vector *)(parts + DOWN(i) * BLOCK_N))[j * LANES_N] = sum[i][j];
            }
        return;
    }
% endif
% if is_patched:
    // C's rows are not aligned to vectors, and a lane's own elements would each fill little of a
    // sector. So one row of every tile at a time goes through local memory, and neighbours write
    // neighbours.
    local real rows_of_c[BLOCK_M / TILE_M][${context["patch_pitch"]}] __attribute__((aligned(sizeof(vector))));
    c += start_of(c_view, block.matrix) + block.row * c_view.row_stride + block.col;
    #pragma unroll
    for (int i = 0; i < TILE_M; i++) {
        local vector *own =
            (local vector *)&rows_of_c[panel_m / TILE_M + lane_m / VECTOR_M][panel_n + lane_n];
        #pragma unroll
        for (int j = 0; j < TILE_N / VECTOR_N; j++) own[j * LANES_N] = sum[i][j];
        barrier(CLK_LOCAL_MEM_FENCE);
        real taken[TILE_N];
        #pragma unroll
        for (int j = 0; j < TILE_N; j++)
            taken[j] = rows_of_c[(id + j * WORK_ITEMS) / BLOCK_N][(id + j * WORK_ITEMS) % BLOCK_N];
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll
        for (int j = 0; j < TILE_N; j++) {
            const uint line = (id + j * WORK_ITEMS) / BLOCK_N;
            const int down = line / LANES_M * PANEL_M + line % LANES_M * VECTOR_M + DOWN(i);
            const int right = (id + j * WORK_ITEMS) % BLOCK_N;
            if (block.row + down < c_view.rows && block.col + right < c_view.cols)
                write_element(c + down * c_view.row_stride + right, taken[j], alpha, beta);
        }
    }
% else:
    // Write the tile: in vectors where C allows it, and else an element at a time.
    c += start_of(c_view, block.matrix) + row * c_view.row_stride + col * c_view.col_stride;
    const bool whole_vectors = block.col + panel_n + PANEL_N <= c_view.cols && c_view.col_stride == 1
        && c_view.row_stride % VECTOR_N == 0 && (size_t)c % sizeof(result_vector) == 0;
    if (whole_vectors) {
        #pragma unroll
        for (int i = 0; i < TILE_M; i++)
            if (row + DOWN(i) < c_view.rows) {
                global result_vector *line = (global result_vector *)(c + DOWN(i) * c_view.row_stride);
                #pragma unroll
                for (int j = 0; j < TILE_N / VECTOR_N; j++)
                    write_vector(line + j * LANES_N, sum[i][j], alpha, beta);
            }
    } else {
        // A copy, so that the loop below may index it at run time and leave `sum` in registers.
        vector sums[TILE_M][TILE_N / VECTOR_N];
        #pragma unroll
        for (int i = 0; i < TILE_M; i++)
            #pragma unroll
            for (int j = 0; j < TILE_N / VECTOR_N; j++) sums[i][j] = sum[i][j];
        #pragma unroll ${unroll_edge}
        for (int i = 0; i < TILE_M; i++)
            #pragma unroll ${unroll_edge}
            for (int j = 0; j < TILE_N; j++)
                if (row + DOWN(i) < c_view.rows && col + RIGHT(j) < c_view.cols)
                    write_element(c + DOWN(i) * c_view.row_stride + RIGHT(j) * c_view.col_stride,
                                  ELEMENT(sums[i], j), alpha, beta);
    }
% endif
}
