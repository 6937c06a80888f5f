// A kernel to mend. It is step 2, but keeps its square of B transposed.
//
// launch: sgemm(m, n, k, a, b, c) global=(n, m) local=(TILE, TILE) needs=(m % TILE == 0 && n % TILE == 0 && k % TILE == 0)
#define TILE 16

kernel void sgemm(int m, int n, int k, global const float *a, global const float *b,
                  global float *c) {
    local float a_tile[TILE][TILE];
    local float b_tile[TILE][TILE];
    const int col = get_global_id(0), row = get_global_id(1);
    const int x = get_local_id(0), y = get_local_id(1);

    float sum = 0;
    for (int first = 0; first < k; first += TILE) {
        a_tile[y][x] = a[row * k + first + x];
        b_tile[x][y] = b[(first + y) * n + col];
        barrier(CLK_LOCAL_MEM_FENCE);

        for (int step = 0; step < TILE; step++) {
            const float p = a_tile[y][step];
            const float q = b_tile[x][step];
            sum += p * q;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + col] = sum;
}
