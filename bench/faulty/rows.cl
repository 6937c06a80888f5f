// One work-item for each row of C, which first copies its row of A into a private array.
//
// launch: gemm(m, n, k, a, b, c) global=(m, n / 16) local=(64, 1) needs=(k <= 1024 && m % 64 == 0 && n % 16 == 0)
kernel void gemm(int m, int n, int k, global const float *a, global const float *b, global float *c) {
    const int row = get_global_id(0), first = 16 * get_global_id(1);
    float own[1024];
    for (int step = 0; step < k; step++) own[step] = a[row * k + step];
    for (int col = first; col < first + 16; col++) {
        float sum = 0;
        for (int step = 0; step < k; step++) sum += own[step] * b[step * n + col];
        c[row * n + col] = sum;
    }
}
