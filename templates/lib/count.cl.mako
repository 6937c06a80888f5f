// How many blocks of this size cover a stack.
INLINE uint count_blocks(const View view, uint height, uint width) {
    uint count = (view.rows + height - 1) / height * ((view.cols + width - 1) / width);
    #pragma unroll
    for (int axis = 0; axis < BATCH_AXES; axis++) count *= view.batch[axis];
    return count;
}
