<%inherit file="base.cl.mako"/>\
<%block name="about">\
// Volkov's design of 2008, and Chien's change to it. Only a goes through local memory. Each
// work-item owns whole columns of the block, so its elements of b are needed by no other and go
// straight into its registers.
//
//                       work-item 0 1 2 ... 63
//                               +--------------+
//                             k | b            |   one load for each column, coalesced
//     +-------------+           +--------------+
//   k |  slab of a  |  ->    16 | sums         |   16 broadcast reads, one for each row
//     +-------------+           +--------------+
//
// Volkov has one column to a work-item, and so a read of local memory for every multiply. Chien has
// two, which halves the reads. Both wrote for column-major matrices, where these columns are rows.
</%block>
#define BLOCK_K ${block_k}
#define TILE_N ${tile_n}
#define UNROLL ${min(unroll, block_k)}  // the parameter `unroll`, but at most a whole slab
% if along_k:
#define PITCH (BLOCK_M + ${strategy.padding})  // of the slab's rows: padded, to spread a column over the banks
% else:
#define PITCH BLOCK_M  // of the slab's rows
% endif

// The work-group copies a whole slab of a, or else `rows` rows, with neighbours reading the way that
// it is contiguous. Columns past the edge repeat the last one: what they add up to is never written.
INLINE void stage(local real slab[BLOCK_K][PITCH], global const stored *a, const View view,
                  const View c_view, int first_row, uint id, bool is_whole, uint rows) {
    #pragma unroll
    for (int first = 0; first < BLOCK_K * BLOCK_M; first += WORK_ITEMS) {
        const uint index = first + id;
% if along_k:
        const uint k = index % BLOCK_K, i = index / BLOCK_K;
% else:
        const uint k = index / BLOCK_M, i = index % BLOCK_M;
% endif
% if block_k * block_m % strategy.work_items:
        if (k < rows && i < BLOCK_M) {
% else:
        if (is_whole || (k < rows && i < BLOCK_M)) {
% endif
            const int col = min(first_row + (int)i, c_view.rows - 1);
            slab[k][i] = ${widen("a[k * view.row_stride + col * view.col_stride]")};
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

// One step of K: a row of the slab times this work-item's elements of a row of b.
INLINE void multiply(real sum[BLOCK_M][TILE_N], local const real *a, global const stored *b,
                     const int cols[TILE_N]) {
    real from_b[TILE_N];
% for j in c_for("j", "TILE_N", tile_n):
    from_b[${j}] = ${widen(f"b[cols[{j}]]")};
% endfor
    #pragma unroll
    for (int i = 0; i < BLOCK_M; i++) {
        const real from_a = a[i];
% for j in c_for("j", "TILE_N", tile_n):
        sum[i][${j}] = fma(from_a, from_b[${j}], sum[i][${j}]);
% endfor
    }
}

${self.signature()} {
    local real slab[BLOCK_K][PITCH];
    const Block block = block_at(get_group_id(0), c_view, BLOCK_M, BLOCK_N, BAND);
    const uint id = get_local_id(0);
    a += start_of(a_view, block.matrix);
    b += start_of(b_view, block.matrix);
    c += start_of(c_view, block.matrix);

    // This work-item's columns. Those past the edge repeat the last one.
    int cols[TILE_N];
% for j in c_for("j", "TILE_N", tile_n):
    cols[${j}] = min(block.col${plus(j, "WORK_ITEMS")} + (int)id, c_view.cols - 1);
% endfor

    // The main loop: stage a slab of a, then multiply each of its rows by a row of b.
    real sum[BLOCK_M][TILE_N] = {{0}};
    int left = b_view.rows;
    for (; left >= BLOCK_K; left -= BLOCK_K, a += BLOCK_K * a_view.row_stride) {
        stage(slab, a, a_view, c_view, block.row, id, true, BLOCK_K);
        #pragma unroll UNROLL
        for (int k = 0; k < BLOCK_K; k++, b += b_view.row_stride) multiply(sum, slab[k], b, cols);
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    // The rows of K that are left.
    stage(slab, a, a_view, c_view, block.row, id, false, left);
    for (int k = 0; k < left; k++, b += b_view.row_stride) multiply(sum, slab[k], b, cols);

    // Write the sums.
    #pragma unroll
    for (int i = 0; i < BLOCK_M; i++) {
% for j in c_for("j", "TILE_N", tile_n):
        const int row = block.row + i, col = block.col${plus(j, "WORK_ITEMS")} + id;
        if (row < c_view.rows && col < c_view.cols)
            write_element(c + row * c_view.row_stride + col * c_view.col_stride,
                          sum[i][${j}], alpha, beta);
% endfor
    }
}
