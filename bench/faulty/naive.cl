// One work-item for each element of C, with faults to switch on.
//
// launch: gemm(m, n, k, a, b, c) global=(n, m) local=(X, Y) needs=(m == n)
#define X 16
#define Y 16
#define REAL float
#define SWAPPED 0  // dimension 0 runs down a column
#define B_BY_COLUMN 0  // for --trans NT
#define SUM_IN_C 0

kernel void gemm(int m, int n, int k, global const REAL *a, global const REAL *b, global REAL *c) {
    const int row = get_global_id(!SWAPPED), col = get_global_id(SWAPPED);
    if (row >= m || col >= n) return;
    REAL sum = 0;
    for (int step = 0; step < k; step++) {
        const REAL x = a[row * k + step];
        const REAL y = B_BY_COLUMN ? b[col * k + step] : b[step * n + col];
        sum += x * y;
        if (SUM_IN_C) c[row * n + col] = sum;
    }
    c[row * n + col] = sum;
}
