## What NVIDIA's two matrix-core kernels share: the layout of a slab, and of the sums.
<%inherit file="/gemm/base.cl.mako"/>\
<% pair, unused = stored(precision.sums, 2), self.unused() %>\
#define WAVE 32
#define TILE_M ${tile_m}
#define TILE_N ${tile_n}
#define WAVE_M (${4 if strategy.is_turned else 8} * TILE_M)  // a wave holds ${"4 by 8" if strategy.is_turned else "8 by 4"} tiles
#define WAVE_N (${8 if strategy.is_turned else 4} * TILE_N)

// A slab of either operand lies in local memory as lines of ${strategy.line_bytes} bytes, the way it lies in global
// memory. The 16-byte pieces of a line are swizzled (exchanged), so that a column spans all the banks.
//
//     contiguous along K                         contiguous along M or N
//     line 0   | column 0, k = 0, 1, 2 ... |     line 0   | k = 0, columns 0, 1, 2 ... |
//     line 1   | column 1, k = 0, 1, 2 ... |     line 1   | k = 1, columns 0, 1, 2 ... |
//     ...                                        ... and after BLOCK_K lines, the next LINE columns
//
// A stage holds a slab of a, then one of b. The stages form a ring.
#define LINE_BYTES ${strategy.line_bytes}
% if "PIECE_BYTES" not in unused:
#define PIECE_BYTES 16
% endif
#define ELEMENT_BYTES ${dtype.size}
#define LINE (LINE_BYTES / ELEMENT_BYTES)  // elements in a line
#define BLOCK_K LINE
#define STAGES ${strategy.local_stages}
#define A_START 0
#define B_START (BLOCK_M * LINE_BYTES)
#define STAGE_BYTES ((BLOCK_M + BLOCK_N) * LINE_BYTES)

// A wave keeps its sums in strips of 16 rows. Of each 8 columns of a strip, lane 4g + t has:
//
//                  column 2t   column 2t + 1
//     row g         sum[0]        sum[1]
//     row g + 8     sum[2]        sum[3]
% if strategy.is_turned:
//
// This kernel is turned: it multiplies b by a. So a strip's rows are columns of C, and the reverse.
% endif
#define STRIP_ROWS 16
#define STRIP_SUMS (STRIP_ROWS * ${"WAVE_M" if strategy.is_turned else "WAVE_N"} / WAVE)  // for each lane
% if "OF_LANE" not in unused:
#define ROW_OF_LANE(lane) ((lane) / 4)
#define COL_OF_LANE(lane) ((lane) % 4 * 2)
% endif
% if not strategy.is_turned:
#define ROW_OF_PAIR(i) ((i) % 4 * 4)  // how much further down sum[i] and sum[i + 1] lie
% endif
% if "OF_LANE" not in unused or strategy.sums_in_runs:
#define COL_OF_PAIR(i) ((i) / 4 * 8)  // how much further right sum[i] and sum[i + 1] lie
% endif

<%include file="../lib/jobs.cl.mako" args="finds_jobs=instruction == 'mma'"/>
<%include file="/nvidia/lib/wave.cl.mako" args="unused=unused"/>
% if "write_strip" not in unused:

<%
    width = c_layout.vector if c_layout else 1  # the elements that a lane writes at once
    sums, results = stored(precision.sums, width), stored(c_dtype, width)
    col_stride = 1 if width > 1 else "view.col_stride"
    at_once = min(8, 16 // width)
%>\
#define PATCH_PITCH ${strategy.patch_pitch}  // WAVE columns, padded to spread the rows over the banks
#define C_WIDTH ${width}  // elements that a lane writes at once. A wave then covers as many rows.
#define WRITES_AT_ONCE ${at_once}

// From a patch to C: this lane's columns, in every C_WIDTH-th of the first `rows` rows.
INLINE void write_rows(global result *c, long row_stride, local const real *patch, int rows,
                       real alpha, real beta) {
  % for top in c_for("top", "STRIP_ROWS", 16 // (at_once * width), step="WRITES_AT_ONCE * C_WIDTH", unroll="1"):
<% row = "(top + i)" if top else "i" %>\
    // All reads of C come before any write, so that they overlap.
    ${sums} old[WRITES_AT_ONCE] = {0};
    if (beta != 0) {
        #pragma unroll
        for (int i = 0; i < WRITES_AT_ONCE * C_WIDTH; i += C_WIDTH)
            if (${row.strip("()")} < rows)
                old[i / C_WIDTH] = ${convert(c_dtype, precision.sums, width, f"*(global {results} *)(c + {row} * row_stride)")};
    }
    #pragma unroll
    for (int i = 0; i < WRITES_AT_ONCE * C_WIDTH; i += C_WIDTH) {
        ${sums} value = *(local const ${sums} *)(patch + ${row} * PATCH_PITCH);
        EPILOGUE(${sums}, value, old[i / C_WIDTH], alpha, beta);
        if (${row.strip("()")} < rows)
            *(global ${results} *)(c + ${row} * row_stride) = ${convert(precision.sums, c_dtype, width, "value")};
    }
  % endfor
}

// Writes a strip, WAVE columns at a time. It goes through a patch of local memory so that
// neighbouring lanes write neighbouring elements, however C is aligned.
INLINE void write_strip(global result *c, const View view, int row, int col,
                        const real sum[STRIP_SUMS], local real *patch, real alpha, real beta) {
    const uint lane = get_local_id(0) % WAVE;
    const int down = lane / (WAVE / C_WIDTH), across = lane % (WAVE / C_WIDTH) * C_WIDTH;
    const int rows = view.rows - row;
    local const real *own = patch + down * PATCH_PITCH + across;
    c += (row + down) * view.row_stride${plus("(col + across)", col_stride)};
  % for part in c_for("part", "WAVE_N / WAVE", tile_n // 8):
    #pragma unroll
    for (int i = 0; i < STRIP_ROWS; i += 2) {
        local real *pair = patch + (ROW_OF_LANE(lane) + ROW_OF_PAIR(i)) * PATCH_PITCH
            + COL_OF_LANE(lane) + COL_OF_PAIR(i);
        const int first = i${plus(part, "STRIP_ROWS")};
        *(local ${pair} *)pair = (${pair})(sum[first], sum[first + 1]);
    }
    sync_wave();
    if (col${plus(part, "WAVE")} + across < view.cols) {
        // The usual case has its own copy. With no bounds checks, no write waits for another.
        if (beta == 0 && rows >= STRIP_ROWS) write_rows(c, view.row_stride, own, INT_MAX, alpha, 0);
        else write_rows(c, view.row_stride, own, rows - down, alpha, beta);
    }
    sync_wave();
    % if part:
    c += ${times("WAVE", col_stride)};
    % endif
  % endfor
}
% endif
% if precision.emulates:

<% has_marks = context.get("square") %>\
INLINE void ${"scale" if has_marks else "finish"}_strip(const Finish *finish, int row, int col, real sum[STRIP_SUMS]) {
    const uint lane = get_local_id(0) % WAVE;
    #pragma unroll
    for (int i = 0; i < STRIP_SUMS; i += 2)
        #pragma unroll
        for (int j = 0; j < 2; j++)
            sum[i + j] = finished(finish, sum[i + j], row + ROW_OF_LANE(lane) + ROW_OF_PAIR(i),
                                  col + COL_OF_LANE(lane) + COL_OF_PAIR(i) + j);
}
  % if has_marks:

// Two calls, so that the usual one is compiled with no test of the marks inside it.
INLINE void finish_strip(const Finish *finish, int row, int col, real sum[STRIP_SUMS]) {
    const Finish usual = {finish->of_rows, finish->of_cols, finish->last_row, finish->last_col};
    if (finish->marks) scale_strip(finish, row, col, sum);
    else scale_strip(&usual, row, col, sum);
}
  % endif
% endif
% if splits and not (strategy.gathers_itself or last_gathers):

// Leaves a strip in its job's part, at `row` and `col` of the block.
INLINE void write_part(global real *parts, const Job job, const View view, int row, int col,
                       const real sum[STRIP_SUMS]) {
    const uint lane = get_local_id(0) % WAVE;
    row += ROW_OF_LANE(lane);
    parts += (job.part * BLOCK_M + row) * BLOCK_N + col + COL_OF_LANE(lane);
    #pragma unroll
    for (int i = 0; i < STRIP_SUMS; i += 2)
        if (job.block.row + row + ROW_OF_PAIR(i) < view.rows)
            *(global ${pair} *)(parts + ROW_OF_PAIR(i) * BLOCK_N + COL_OF_PAIR(i)) =
                (${pair})(sum[i], sum[i + 1]);
}
% endif

${next.body()}

<%def name="sums_fault()">\
${"round every sum towards zero" if precision.has_halves else f"keep only about 14 bits of a sum of {dtype} terms"}\
</%def>
