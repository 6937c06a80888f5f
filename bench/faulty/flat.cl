// A launch of one dimension, in which each work-item takes EACH elements of C.
//
// launch: gemm(m, n, k, a, b, c) global=(m * n / EACH) local=(256) needs=(m * n % (256 * EACH) == 0)
#define EACH 1
#define SWAPPED 0

kernel void gemm(int m, int n, int k, global const float *a, global const float *b, global float *c) {
    for (int i = get_global_id(0); i < m * n; i += get_global_size(0)) {
        const int row = SWAPPED ? i % m : i / n, col = SWAPPED ? i / m : i % n;
        float sum = 0;
        for (int step = 0; step < k; step++) sum += a[row * k + step] * b[step * n + col];
        c[row * n + col] = sum;
    }
}
