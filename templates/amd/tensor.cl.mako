<%inherit file="/gemm/base.cl.mako"/>\
<%block name="about">\
// Matrix cores on AMD's CDNA (mfma) and RDNA (wmma). While one slab is multiplied, the next is on its
// way through the registers:
//
//     global --fetch--> registers --stage--> two slabs --read--> fragments --${instruction}--> sums
//
// The instructions want each lane to hold a run of K. So a slab is made of pieces, each 16 bytes of
// K for one column, and an operand that is not contiguous along K is transposed in the registers.
//
//                 column 0    column 1    column 2
//     piece 0   | k 0 to 7  | k 0 to 7  | k 0 to 7  | ...      With 16-bit elements.
//     piece 1   | k 8 to 15 | k 8 to 15 | k 8 to 15 | ...      Lane l reads column l % 16.
</%block>
% if strategy.opcode.operand.startswith("half"):
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
% endif

#define WAVE ${strategy.device.wave}
#define WAVE_M ${strategy.wave_m}  // a wave's part of the block
#define WAVE_N ${strategy.wave_n}
#define SQUARE 16  // an instruction adds to SQUARE x SQUARE sums
#define SQUARES_M (WAVE_M / SQUARE)
#define SQUARES_N (WAVE_N / SQUARE)
#define LANE_SUMS (SQUARE * SQUARE / WAVE)  // of one square
#define PIECE ${strategy.piece}  // elements in a piece
#define PIECES ${"STEP_PIECES" if strategy.step_pieces == 4 else 4}  // in a column of a slab
#define BLOCK_K (PIECES * PIECE)
#define A_START 0  // of its slab, in a buffer
#define B_START (PIECES * BLOCK_M)
#define BUFFER (PIECES * (BLOCK_M + BLOCK_N))  // pieces in each of the two
typedef ${stored(dtype, strategy.piece)} Piece;
% if not all(each.along_k for each in layouts):
typedef ${stored(dtype, 2)} Pair;
% endif

<%include file="../lib/jobs.cl.mako"/>
<%include file="/amd/instruction.cl.mako"/>

// The row of a lane's sum number `i`. Its column is lane % SQUARE.
INLINE int row_of_sum(int lane, int i) {
    return ${strategy.opcode.sums.row};
}

// Nothing moves across this. The compiler would delay loads until their use, to save registers.
INLINE void keep_order(void) {
    __builtin_amdgcn_sched_barrier(0);
}

// With room for two waves, CDNA's compiler stops copying sums between its two kinds of register.
#define LEAVE_ROOM __attribute__((amdgpu_waves_per_eu(${strategy.least_waves})))
% for side, layout in zip(strategy.sides, layouts):
<%
    a, A, M = side.letters
    copies = "i", f"{A}_COPIES", side.block * 4 // strategy.work_items // (1 if layout.along_k else 2)
%>
  % if layout.along_k:
// ${a} is contiguous along K. A work-item copies single pieces, and four neighbours copy a column.
#define ${A}_COPIES (BLOCK_${M} * PIECES / WORK_ITEMS)
#define ${A}_COLUMN(i) ((id + (i) * WORK_ITEMS) / PIECES)
#define ${A}_PIECE(i) (id % PIECES)
  % else:
// ${a} is contiguous along ${M}. A work-item copies the pieces of two columns, a row at a time.
#define ${A}_COPIES (BLOCK_${M} / 2 * PIECES / WORK_ITEMS)
#define ${A}_COLUMN(i) ((id + (i) * WORK_ITEMS) % (BLOCK_${M} / 2) * 2)
#define ${A}_PIECE(i) ((id + (i) * WORK_ITEMS) / (BLOCK_${M} / 2))
  % endif

// One work-item's share of that copy.
typedef struct {
    global const stored *from[${A}_COPIES];
  % if layout.along_k:
    Piece next[${A}_COPIES];
  % else:
    Pair next[${A}_COPIES][PIECE];
  % endif
} Copy${A};

// Where a slab holds a piece. Columns are exchanged within each ${"sixteen" if strategy.has_64_banks else "eight"}, so that neither writes nor
// reads meet in a bank.
INLINE uint ${a}_place(uint column, uint piece) {
  % if layout.along_k:
    return piece * BLOCK_${M} + (column ^ ${"piece % 2 * 12 ^ piece / 2 * 6" if strategy.has_64_banks else "piece * 2"});
  % else:
    return piece * BLOCK_${M} + (column ^ column / 8 % 2${" ^ column / 16 % 2" * strategy.flips_squares(a, layout)});
  % endif
}

// Points at the job's first slab. Columns past the edge repeat the last ones: what they add up to
// is never written.
INLINE void locate_${a}(Copy${A} *copy, global const stored *${a}, const View view, const Job job, uint id) {
  % for i in c_for(*copies):
    const int column = min(job.block.${side.edge} + (int)${A}_COLUMN(${i}), view.cols - ${1 if layout.along_k else 2});
    const int k = job.start + ${A}_PIECE(${i}) * PIECE;
    % if layout.along_k:
    copy->from[${i}] = ${a} + start_of(view, job.block.matrix) + column * view.col_stride + k;
    % else:
    copy->from[${i}] = ${a} + start_of(view, job.block.matrix) + k * view.row_stride + column;
    % endif
  % endfor
}

// From global memory into registers: the slab that starts `k` rows into the job. If it `is_last`,
// zeros stand in past the end of K.
INLINE void fetch_${a}(Copy${A} *copy, const View view, const Job job, uint id, int k, bool is_last) {
  % for i in c_for(*copies):
    const int first = job.start + k + (int)${A}_PIECE(${i}) * PIECE;
    % if layout.along_k:
    copy->next[${i}] = is_last && first >= view.rows ? (Piece)0
        : *(global const Piece *)(copy->from[${i}] + k);
    % else:
    #pragma unroll
    for (int row = 0; row < PIECE; row++)
        copy->next[${i}][row] = is_last && first + row >= view.rows ? (Pair)0
            : *(global const Pair *)(copy->from[${i}] + (k + row) * view.row_stride);
    % endif
  % endfor
}

// From registers into local memory.
INLINE void stage_${a}(const Copy${A} *copy, local Piece *buffer, uint id) {
  % for i in c_for(*copies):
    % if layout.along_k:
    (buffer + ${A}_START)[${a}_place(${A}_COLUMN(0), ${A}_PIECE(0))${plus(i, "WORK_ITEMS / PIECES")}] = copy->next[${i}];
    % else:
    const Pair *rows = copy->next[${i}];
      % for column in range(2):
    (buffer + ${A}_START)[${a}_place(${A}_COLUMN(${i})${plus(column)}, ${A}_PIECE(${i}))] =
        (Piece)(${in_rows((f"rows[{row}].s{column}" for row in range(strategy.piece)), 4)});
      % endfor
    % endif
  % endfor
}
% endfor

// One step of K, for each square of the wave's sums.
typedef struct {
    Piece a[SQUARES_M][FRAGMENT_PIECES], b[SQUARES_N][FRAGMENT_PIECES];
} Fragments;

// From local memory into fragments: the step that begins at piece `first`.
INLINE void read_fragments(Fragments *f, local const Piece *a_slab, local const Piece *b_slab,
                           uint lane, int first) {
% for p in c_for("p", "FRAGMENT_PIECES", strategy.fragment_pieces):
    const uint piece = first + piece_of_fragment(lane)${plus(p)};
    #pragma unroll
    for (int j = 0; j < SQUARES_N; j++)
        f->b[j][${p}] = b_slab[${place_in_square("b", "j", layouts[1])}];
  % if instruction == "mfma":
    keep_order();  // one wait then covers all of b
  % endif
    #pragma unroll
    for (int i = 0; i < SQUARES_M; i++)
        f->a[i][${p}] = a_slab[${place_in_square("a", "i", layouts[0])}];
% endfor
}

<%
    has_low = strategy.fragments_in_step > 1
    steps = 4 // (strategy.fragments_in_step * strategy.step_pieces)
%>\
INLINE void multiply_slab(Sums sums[SQUARES_M][SQUARES_N], local const Piece *a_slab,
                          local const Piece *b_slab, uint lane) {
% for first in c_for("first", "PIECES", steps, step=times(strategy.fragments_in_step, "STEP_PIECES")):
    Fragments f${", low" * has_low};
    read_fragments(&f, a_slab, b_slab, lane, ${first});
  % if has_low:
    read_fragments(&low, a_slab, b_slab, lane, ${"first + " if first else ""}STEP_PIECES);
  % endif
    #pragma unroll
    for (int i = 0; i < SQUARES_M; i++)
        #pragma unroll
        for (int j = 0; j < SQUARES_N; j++)
            sums[i][j] = multiply_add(f.a[i], f.b[j], ${"low.a[i], low.b[j], " * has_low}sums[i][j]);
% endfor
}

#define BUFFER_AT(byte) ((local Piece *)((local char *)buffers + (byte)))
${self.signature()} LEAVE_ROOM {
${self.begin()}\
    local Piece buffers[2 * BUFFER];
    const Job job = JOB_AT(get_group_id(0));
    const Block block = job.block;
    const uint id = get_local_id(0), wave = id / WAVE, lane = id % WAVE;
    const int wave_m = wave / (BLOCK_N / WAVE_N) * WAVE_M, wave_n = wave % (BLOCK_N / WAVE_N) * WAVE_N;
    CopyA a_copy;
    CopyB b_copy;
    locate_a(&a_copy, a, a_view, job, id);
    locate_b(&b_copy, b, b_view, job, id);

    // The last slab goes first, so that the loop has no edge to check.
    const int last = (job.depth - 1) / BLOCK_K * BLOCK_K;
    uint now = 0;  // in bytes: where the buffer that is read starts
    fetch_a(&a_copy, a_view, job, id, last, true);
    fetch_b(&b_copy, b_view, job, id, last, true);
    stage_a(&a_copy, BUFFER_AT(now), id);
    stage_b(&b_copy, BUFFER_AT(now), id);
    barrier(CLK_LOCAL_MEM_FENCE);

    Sums sums[SQUARES_M][SQUARES_N] = {{0}};
    for (int k = 0; k < last; k += BLOCK_K) {
        // Fetch the next slab.
        fetch_a(&a_copy, a_view, job, id, k, false);
        fetch_b(&b_copy, b_view, job, id, k, false);
        keep_order();

        // Read and multiply this one.
        multiply_slab(sums, BUFFER_AT(now) + A_START + wave_m, BUFFER_AT(now) + B_START + wave_n, lane);
        keep_order();

        // Stage the next in the other buffer.
        now ^= BUFFER * sizeof(Piece);
        stage_a(&a_copy, BUFFER_AT(now), id);
        stage_b(&b_copy, BUFFER_AT(now), id);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    multiply_slab(sums, BUFFER_AT(now) + A_START + wave_m, BUFFER_AT(now) + B_START + wave_n, lane);

    const int col = wave_n + lane % SQUARE;
% if splits:
    // A slice of K leaves its sums as they are.
    if (job.part >= 0) {
        #pragma unroll
        for (int i = 0; i < SQUARES_M; i++)
            #pragma unroll
            for (int s = 0; s < LANE_SUMS; s++) {
                const int row = wave_m + SQUARE * i + row_of_sum(lane, s);
                if (block.row + row >= c_view.rows) continue;
                #pragma unroll
                for (int j = 0; j < SQUARES_N; j++)
                    parts[(job.part * BLOCK_M + row) * BLOCK_N + col + SQUARE * j] = sums[i][j][s];
            }
        return;
    }
% endif
    // Write the sums.
% if precision.emulates:
    const Finish finish = FINISH_OF(block.matrix);
% endif
    const int cols = c_view.cols - block.col - col;
    c += start_of(c_view, block.matrix) + block.row * c_view.row_stride
        + (block.col + col) * c_view.col_stride;
    #pragma unroll
    for (int i = 0; i < SQUARES_M; i++)
        #pragma unroll
        for (int s = 0; s < LANE_SUMS; s++) {
            const int row = wave_m + SQUARE * i + row_of_sum(lane, s);
            if (block.row + row >= c_view.rows) continue;
            #pragma unroll
            for (int j = 0; j < SQUARES_N; j++)
                if (SQUARE * j < cols)
                    write_element(c + row * c_view.row_stride + SQUARE * j * c_view.col_stride,
                                  ${"finished(&finish, sums[i][j][s], block.row + row,\nblock.col + col + SQUARE * j)" if precision.emulates else "sums[i][j][s]"}, alpha, beta);
        }
}

<%def name="place_in_square(a, i, layout)">\
<% place = f"{a}_place(lane % SQUARE, piece)" %>\
${f"({place} ^ {i} % 2)" if strategy.flips_squares(a, layout) else place} + SQUARE * ${i}\
</%def>
