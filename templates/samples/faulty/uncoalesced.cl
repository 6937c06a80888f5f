// A kernel to mend. It is step 1 with one small change, and much slower.
//
// launch: sgemm(m, n, k, a, b, c) global=(m, n) local=(GROUP, GROUP)
#define GROUP 16

kernel void sgemm(int m, int n, int k, global const float *a, global const float *b,
                  global float *c) {
    const int row = get_global_id(0), col = get_global_id(1);
    if (row >= m || col >= n) return;

    float sum = 0;
    for (int step = 0; step < k; step++) {
        const float x = a[row * k + step];
        const float y = b[step * n + col];
        sum += x * y;
    }
    c[row * n + col] = sum;
}
