// Writes quad number q of a strip, which is four sums of each lane, straight from registers.
#define STRIP_QUADS (STRIP_SUMS / 4)
INLINE void write_quad(global result *c, const View view, int row, int col, int q, uint lane,
                       const real sum[4], real alpha, real beta) {
<% down, across = ("COL_OF_LANE(lane) + COL_OF_PAIR(4 * q)", "ROW_OF_LANE(lane)")[:: 1 if strategy.is_turned else -1] %>\
    row += ${down};
    col += ${across};
    c += row * view.row_stride + col * view.col_stride;
    #pragma unroll
    for (int i = 0; i < 4; i++) {
        const int ${"across" if strategy.is_turned else "down"} = i / 2 * 8, ${"down" if strategy.is_turned else "across"} = i % 2;
        if (row + down < view.rows && col + across < view.cols)
            write_element(c + down * view.row_stride + across${"" if c_layout else " * view.col_stride"}, sum[i], alpha, beta);
    }
}
