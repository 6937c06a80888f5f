// Each work-item takes 4 rows, and RUN pieces of WIDTH columns.
//
// launch: gemm(m, n, k, a, b, c) global=(n / RUN / WIDTH, m / 4) local=(32, 4) needs=(n % (32 * RUN * WIDTH) == 0 && m % 16 == 0)
#define RUN 4
#define WIDTH 1
#define INTERLEAVED 0
#define UNROLLED 1

#if WIDTH == 4
typedef float4 piece;
#else
typedef float piece;
#endif

kernel void gemm(int m, int n, int k, global const float *a, global const piece *b, global piece *c) {
    const int row = 4 * get_global_id(1), pitch = n / WIDTH, apart = INTERLEAVED ? 32 : 1;
    const int col = get_group_id(0) * 32 * RUN + get_local_id(0) * (INTERLEAVED ? 1 : RUN);
    piece sum[4][RUN] = {0};
    for (int step = 0; step < k; step++) {
        piece y[RUN];
        for (int j = 0; j < RUN; j++) y[j] = b[step * pitch + col + j * apart];
#if UNROLLED
        #pragma unroll
#else
        #pragma unroll 1
#endif
        for (int i = 0; i < 4; i++)
            for (int j = 0; j < RUN; j++) sum[i][j] += a[(row + i) * k + step] * y[j];
    }
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < RUN; j++) c[(row + i) * pitch + col + j * apart] = sum[i][j];
}
