// Slabs in local memory, and a tile of 2 x RUN sums whose columns lie side by side.
//
// launch: gemm(m, n, k, a, b, c) global=(n / RUN, m / 2) local=(32, 8) needs=(n % (32 * RUN) == 0 && m % 16 == 0 && k % 16 == 0)
#define RUN 8
#define INTERLEAVED 0

#define COLUMN(j) (INTERLEAVED ? (j) / 4 * 128 + x * 4 + (j) % 4 : x * RUN + (j))

kernel void gemm(int m, int n, int k, global const float *a, global const float *b, global float *c) {
    local float p[16][16] __attribute__((aligned(16)));
    local float q[16][32 * RUN] __attribute__((aligned(16)));
    const int x = get_local_id(0), y = get_local_id(1), id = 32 * y + x;
    const int top = get_group_id(1) * 16, left = get_group_id(0) * 32 * RUN;
    float sum[2][RUN] = {0};
    for (int first = 0; first < k; first += 16) {
        p[id / 16][id % 16] = a[(top + id / 16) * k + first + id % 16];
        for (int i = id; i < 16 * 32 * RUN; i += 256)
            q[i / (32 * RUN)][i % (32 * RUN)] = b[(first + i / (32 * RUN)) * n + left + i % (32 * RUN)];
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll
        for (int step = 0; step < 16; step++)
            #pragma unroll
            for (int j = 0; j < RUN; j++) {
                const float from_b = q[step][COLUMN(j)];
                sum[0][j] += p[2 * y][step] * from_b;
                sum[1][j] += p[2 * y + 1][step] * from_b;
            }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    #pragma unroll
    for (int j = 0; j < 2 * RUN; j++) c[(top + 2 * y + j / RUN) * n + left + COLUMN(j % RUN)] = sum[j / RUN][j % RUN];
}
