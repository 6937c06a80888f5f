<%page args="unused=()"/>\
<%! from clmatmul.core.views import BATCH_AXES %>\
// A stack of matrices in a buffer. Offsets and strides count elements. A single matrix has 1 in
// each place of `batch`.
#define BATCH_AXES ${BATCH_AXES}
typedef struct {
    long offset, row_stride, col_stride, batch_stride[BATCH_AXES];
    int rows, cols, batch[BATCH_AXES];
} View;
% if "start_of" not in unused:

// Where a matrix of the stack begins.
INLINE long start_of(const View view, uint matrix) {
    long start = view.offset;
    #pragma unroll
    for (int axis = 0; axis < BATCH_AXES; axis++)
        if (matrix > 0) {
            start += (long)(matrix % view.batch[axis]) * view.batch_stride[axis];
            matrix /= view.batch[axis];
        }
    return start;
}
% endif
% if "Block" not in unused:

// The block of a stack that one work-group takes.
typedef struct {
    uint matrix;
    int row, col;
} Block;
% endif
% if "block_at" not in unused:

// Block number `index`. The numbers run down a band of `band` rows of blocks and then across it,
// so that the blocks which run together share operands in the cache.
INLINE Block block_at(uint index, const View view, uint height, uint width, uint band) {
    const uint down = (view.rows + height - 1) / height, across = (view.cols + width - 1) / width;
    const uint inside = index % (down * across), top = inside / (band * across) * band;
    const uint place = inside - top * across, tall = min(band, down - top);
    const Block block = {index / (down * across), (top + place % tall) * height, place / tall * width};
    return block;
}
% endif
