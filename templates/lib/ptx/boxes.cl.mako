## How gemm/wgmma.cl.mako writes C through the copy engine.
<% result_pair, pair = stored(c_dtype, 2), stored(precision.sums, 2) %>\
// Two neighbouring elements of C, to local memory.
INLINE void put_pair(local uchar *to, ${pair} pair) {
  % if c_dtype.encoding:
    uint bits;
    asm("cvt.rn.${c_dtype.ptx}x2.${precision.sums.ptx} %0, %1, %2;" : "=r"(bits) : "f"(pair.y), "f"(pair.x));
    *(local uint *)to = bits;
  % elif precision.has_remainders:
    *(local ushort *)to = pair.x + 256 * pair.y;
  % else:
    *(local ${pair} *)to = pair;
  % endif
}

INLINE ${pair} get_pair(local const uchar *from) {
    const ${result_pair} pair = *(local const ${result_pair} *)from;
    return (${pair})(${convert(c_dtype, precision.sums, 1, "pair.x")}, ${convert(c_dtype, precision.sums, 1, "pair.y")});
}

// Writes a strip the fast way: the wave lays it out in boxes, and leaves those to the copy engine.
INLINE void store_strip(global const uchar *map, int row, int col, int matrix, const real sum[STRIP_SUMS], Ring *ring, local uchar *patch, uint wave, uint lane, real alpha, real beta) {
    #pragma unroll
    for (int part = 0; part < BOXES_IN_STRIP; part++) {
        local uchar *box = patch + part % BOXES_KEPT * BOX_BYTES;
        local const uchar *old_box = ring->slabs + ring->stage * STAGE_BYTES + wave * BOX_BYTES;
        if (beta != 0) await(ring->full, ring);
        const real scale = unless_stalled(ring, alpha);
        if (lane == 0) wait_for_oldest_store();
        sync_wave();
        #pragma unroll
        for (int i = 0; i < BOX_SUMS; i += 2) {
            const uint line = ROW_OF_LANE(lane) + ROW_OF_PAIR(i);
            const uint byte = (COL_OF_PAIR(i) + COL_OF_LANE(lane)) * sizeof(result);
            const uint place = line * LINE_BYTES + (byte ^ ROW_OF_LANE(lane) * PIECE_BYTES);
            ${pair} pair = (${pair})(sum[part * BOX_SUMS + i], sum[part * BOX_SUMS + i + 1]);
            EPILOGUE(${pair}, pair, get_pair(old_box + place), scale, beta);
            put_pair(box + place, pair);
        }
        fence_for_engine();
        sync_wave();
        if (lane == 0) store_box(box, map, col + part * RESULT_LINE, row, matrix);
        if (beta != 0) {
            if (lane == 0) arrive(&ring->empty[ring->stage]);
            advance(ring);
        }
    }
}
