// A kernel to mend. Its accesses are all good, but each small work-group takes much local memory.
//
// launch: sgemm(m, n, k, a, b, c) global=(n, m) local=(GROUP, 1) needs=(n % GROUP == 0 && k % GROUP == 0)
#define GROUP 32
#define DEPTH 8192  // elements of a row of A that local memory holds at a time

kernel void sgemm(int m, int n, int k, global const float *a, global const float *b,
                  global float *c) {
    local float a_row[DEPTH];
    const int col = get_global_id(0), row = get_global_id(1);

    float sum = 0;
    for (int first = 0; first < k; first += DEPTH) {
        const int depth = min(DEPTH, k - first);
        for (int step = get_local_id(0); step < depth; step += GROUP)
            a_row[step] = a[row * k + first + step];
        barrier(CLK_LOCAL_MEM_FENCE);

        for (int step = 0; step < depth; step++)
            sum += a_row[step] * b[(first + step) * n + col];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + col] = sum;
}
