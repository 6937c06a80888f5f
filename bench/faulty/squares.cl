// Squares of A and B in local memory, with faults to switch on.
//
// launch: gemm(m, n, k, a, b, c) global=(n, m) local=(TILE, TILE) needs=(m % TILE == 0 && n % TILE == 0 && k % TILE == 0)
#define TILE 32
#define REAL float
#define PAD 0
#define ALIGNMENT sizeof(REAL)
#define A_TURNED 0  // kept transposed
#define B_TURNED 0
#define COPY_SWAPPED 0  // neighbours copy down a column

kernel void gemm(int m, int n, int k, global const REAL *a, global const REAL *b, global REAL *c) {
    local REAL p[TILE][TILE + PAD] __attribute__((aligned(ALIGNMENT)));
    local REAL q[TILE][TILE + PAD];
    const int x = get_local_id(0), y = get_local_id(1);
    const int top = get_group_id(1) * TILE, left = get_group_id(0) * TILE;
    const int down = COPY_SWAPPED ? x : y, right = COPY_SWAPPED ? y : x;
    REAL sum = 0;
    for (int first = 0; first < k; first += TILE) {
        p[A_TURNED ? right : down][A_TURNED ? down : right] = a[(top + down) * k + first + right];
        q[B_TURNED ? right : down][B_TURNED ? down : right] = b[(first + down) * n + left + right];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int step = 0; step < TILE; step++) {
            const REAL from_a = A_TURNED ? p[step][y] : p[y][step];
            const REAL from_b = B_TURNED ? q[x][step] : q[step][x];
            sum += from_a * from_b;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[(top + y) * n + left + x] = sum;
}
