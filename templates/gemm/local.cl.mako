<%inherit file="blocked.cl.mako"/>\
<%namespace name="hooks" file="/${context['strategy'].vendor.hooks}/hooks.cl.mako"/>\
<%block name="about">\
// The work-group copies slabs of BLOCK_K rows into local memory, and each work-item reads its
// fragments from there.
//
//     global --fetch--> registers --stage--> local memory --read--> fragments --multiply--> sums
//            a slab ahead                    two buffers            a step ahead
//
// One buffer fills while the other is read, so a slab costs one barrier. An operand that is
// contiguous along K is transposed as it is staged, and one that is not aligned is fetched an element
// at a time, so neither needs packing.
</%block>
#define BLOCK_K ${block_k}
#define UNROLL ${min(unroll, block_k)}  // the parameter `unroll`, but at most a whole slab

// Where element x of row k lies in one of an operand's two buffers, and the step to the other.
${hooks.two_buffers()}\
% for copy in copies:
<%
    a, A, M = copy.side.letters
    edge = copy.side.edge
    pieces_x = "i", f"{A}_PIECES_X", copy.pieces_x
    pieces_k = "j", f"{A}_PIECES_K", copy.pieces_k
    step_x, step_k, row_stride = f"{A}_STEP_X", f"{A}_STEP_K", f"{A}_ROW_STRIDE(view)"
    piece, staged = stored(dtype, copy.width), stored(precision.sums, copy.width)
%>
// A slab of ${a} is copied in pieces that run along ${"K" if copy.along_k else M}. The work-items form a grid over the slab,
// x along ${M} and k along K, and the grid is repeated until the slab is covered.
#define ${A}_WIDTH ${copy.width}  // elements in a piece
#define ${A}_ITEMS_X ${copy.items_x}  // work-items in the grid
#define ${A}_ITEMS_K ${copy.items_k}
  % if copy.along_k:
#define ${A}_RUN ${copy.run}  // neighbours whose pieces follow each other in memory
#define ${A}_STEP_X ${A}_ITEMS_X  // elements that the grid covers
#define ${A}_STEP_K (${A}_ITEMS_K * ${A}_WIDTH)
#define ${A}_PITCH (BLOCK_${M} + ${copy.pitch - copy.side.block})  // of the slab's rows: padded, to spread a column over the banks
  % else:
#define ${A}_STEP_X (${A}_ITEMS_X * ${A}_WIDTH)  // elements that the grid covers
#define ${A}_STEP_K ${A}_ITEMS_K
#define ${A}_PITCH BLOCK_${M}  // of the slab's rows
  % endif
#define ${A}_PIECES_X (BLOCK_${M} / ${A}_STEP_X)  // pieces for each work-item
#define ${A}_PIECES_K (BLOCK_K / ${A}_STEP_K)
  % if copy.along_k:
#define ${A}_ROW_STRIDE(view) 1  // elements from one step of K to the next
  % elif layout == "tiled":
#define ${A}_ROW_STRIDE(view) BLOCK_${M}  // elements from one step of K to the next
  % else:
#define ${A}_ROW_STRIDE(view) (view).row_stride  // elements from one step of K to the next
  % endif
#define ${A}_ALIGNMENT ${copy.alignment}

// One work-item's share of that copy. Its pointers, `from`, stay outside: compilers then do better.
typedef struct {
    int x, k;  // of its first piece, in the slab
    ${piece} pieces[${A}_PIECES_X][${A}_PIECES_K];
} Copy${A};

// Points at the slab that begins `first_k` rows into the job. Columns past the edge repeat the last
// ones: what they add up to is never written.
INLINE void locate_${a}(Copy${A} *copy, global const stored *from[${A}_PIECES_X], global const stored *${a},
                     const View view, const Job job, uint id, int first_k) {
  % if copy.along_k:
    copy->x = id / ${A}_RUN % ${A}_ITEMS_X;
    copy->k = (id / (${A}_RUN * ${A}_ITEMS_X) * ${A}_RUN + id % ${A}_RUN) * ${A}_WIDTH;
  % else:
    copy->x = id % ${A}_ITEMS_X * ${A}_WIDTH;
    copy->k = id / ${A}_ITEMS_X;
  % endif
  % for i in c_for(*pieces_x):
    const int x = copy->x${plus(i, step_x)};
    from[${i}] = ${a} + start_of(view, job.block.matrix)
        + (long)(job.start + first_k + copy->k) * ${row_stride}
    % if copy.along_k:
        + min(job.block.${edge} + x, view.cols - 1) * view.col_stride;
    % else:
        + job.block.${edge} * view.col_stride + min(x, view.cols - job.block.${edge} - ${A}_WIDTH);
    % endif
  % endfor
}

// From global memory into registers. Then `from` moves on to the next slab. The first slab
// (`is_first`) starts at `first_k`, which may be before row 0, and gets zeros there.
INLINE void fetch_${a}(Copy${A} *copy, global const stored *from[${A}_PIECES_X], const View view,
                    bool is_first, int first_k) {
  % if copy.items < strategy.work_items:
    if ((uint)get_local_id(0) < ${A}_ITEMS_X * ${A}_ITEMS_K)
  % endif
  % for i in c_for(*pieces_x):
    % for j in c_for(*pieces_k):
    copy->pieces[${i}][${j}] = is_first && first_k + copy->k${plus(j, step_k)} < 0 ? (${piece})0
        : *(global const ${piece} *)(from[${i}]${plus(j, step_k, row_stride)});
    % endfor
  % endfor
  % for i in c_for(*pieces_x):
    from[${i}] += BLOCK_K * ${row_stride};
  % endfor
}

// From registers into local memory.
INLINE void stage_${a}(const Copy${A} *copy, local real slabs[2][BLOCK_K][${A}_PITCH], int buffer) {
  % if copy.items < strategy.work_items:
    if ((uint)get_local_id(0) >= ${A}_ITEMS_X * ${A}_ITEMS_K) return;
  % endif
  % for i in c_for(*pieces_x):
    % for j in c_for(*pieces_k):
    const ${staged} piece = ${widen(f"copy->pieces[{i}][{j}]", copy.width)};
    const int k = copy->k${plus(j, step_k)}, x = copy->x${plus(i, step_x)};
      % if copy.along_k and copy.width > 1:
        % for element in range(copy.width):
    *PLACE(slabs, buffer, k${plus(element)}, x) = piece.s${element};
        % endfor
      % else:
    *(local ${staged} *)PLACE(slabs, buffer, k, x) = piece;
      % endif
    % endfor
  % endfor
}
% endfor

// From local memory into fragments: step k, for the tile whose corner is at m and n in the block.
INLINE void read_fragments(Fragments *f, local real a[2][BLOCK_K][A_PITCH],
                           local real b[2][BLOCK_K][B_PITCH], int a_buffer, int b_buffer,
                           int k, int m, int n) {
% for side in strategy.sides:
<% a, A, M = side.letters %>\
    #pragma unroll
    for (int i = 0; i < TILE_${M} / VECTOR_${M}; i++)
        f->${a}[i] = ((local const ${stored(precision.sums, side.vector)} *)PLACE(${a}, ${a}_buffer, k, ${side.axis}))[i * LANES_${M}];
% endfor
}

<%def name="unused()"><% return set() if slabs_in_run else {"move_sums"} %></%def>

## A load through a restricted pointer may cross any barrier.
<%def name="operand(name)">global const stored *${"restrict " * (fetch != "pinned")}${name}</%def>

<%def name="accumulate()">\
    local real a_slabs[2][BLOCK_K][A_PITCH] __attribute__((aligned(A_ALIGNMENT)));
    local real b_slabs[2][BLOCK_K][B_PITCH] __attribute__((aligned(B_ALIGNMENT)));
    int a_buffer = 0, b_buffer = 0;
    Fragments now, next;
% if slabs_in_run:
    vector earlier[TILE_M][TILE_N / VECTOR_N] = {{0}};
% endif

    // The first slab starts before row 0 and is filled with zeros there, so every other is whole.
    const int first_k = (depth - 1) % BLOCK_K + 1 - BLOCK_K;
    CopyA a_copy;
    CopyB b_copy;
    global const stored *a_from[A_PIECES_X], *b_from[B_PIECES_X];
    locate_a(&a_copy, a_from, a, a_view, job, id, first_k);
    fetch_a(&a_copy, a_from, a_view, true, first_k);
    locate_b(&b_copy, b_from, b, b_view, job, id, first_k);
    fetch_b(&b_copy, b_from, b_view, true, first_k);
    stage_a(&a_copy, a_slabs, a_buffer);
    stage_b(&b_copy, b_slabs, b_buffer);
% if fetch == "early":
    if (depth - first_k > BLOCK_K) {
        fetch_a(&a_copy, a_from, a_view, false, 0);
        fetch_b(&b_copy, b_from, b_view, false, 0);
    }
% endif
    barrier(CLK_LOCAL_MEM_FENCE);
    read_fragments(&now, a_slabs, b_slabs, a_buffer, b_buffer, 0, panel_m + lane_m, panel_n + lane_n);

    for (int left = depth - first_k - BLOCK_K; left > 0; left -= BLOCK_K) {
% if fetch != "early":
        // Fetch the next slab. It arrives while this one is multiplied.
        fetch_a(&a_copy, a_from, a_view, false, 0);
        fetch_b(&b_copy, b_from, b_view, false, 0);
% endif
% if fetch == "pinned":
        // The assembler would move those loads far down the loop, but none crosses a wave's barrier.
        asm volatile("bar.warp.sync 0xffffffff;" ::: "memory");
% endif

        // Read each step of this slab, and multiply the step before it.
        #pragma unroll UNROLL
        for (int k = 1; k < BLOCK_K; k++) {
            read_fragments(&next, a_slabs, b_slabs, a_buffer, b_buffer, k,
                           panel_m + lane_m, panel_n + lane_n);
            multiply(sum, &now);
            now = next;
        }

        // Stage the next slab in the other buffer.
        SWAP_BUFFERS();
        stage_a(&a_copy, a_slabs, a_buffer);
        stage_b(&b_copy, b_slabs, b_buffer);
% if fetch == "early":
        // Fetch the slab after it. A compiler cannot move these loads into the loop's next turn.
        if (left > BLOCK_K) {
            fetch_a(&a_copy, a_from, a_view, false, 0);
            fetch_b(&b_copy, b_from, b_view, false, 0);
        }
% endif
        barrier(CLK_LOCAL_MEM_FENCE);

        // Read its first step, and multiply this slab's last.
        read_fragments(&next, a_slabs, b_slabs, a_buffer, b_buffer, 0,
                       panel_m + lane_m, panel_n + lane_n);
        multiply(sum, &now);
        now = next;
% if slabs_in_run:
        if (left % (${slabs_in_run} * BLOCK_K) == 0) move_sums(earlier, sum);
% endif
    }

    // The last slab has a loop of its own: given a fetch with a condition, compilers delay it.
    #pragma unroll ${min(2, unroll)}
    for (int k = 1; k < BLOCK_K; k++) {
        read_fragments(&next, a_slabs, b_slabs, a_buffer, b_buffer, k,
                       panel_m + lane_m, panel_n + lane_n);
        multiply(sum, &now);
        now = next;
    }
    multiply(sum, &now);
% if slabs_in_run:
    move_sums(sum, earlier);
% endif
</%def>
