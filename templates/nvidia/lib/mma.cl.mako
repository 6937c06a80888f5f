## PTX for the mma kernel: compute capability 8.0 and later.
<% factor, real = precision.multiply.ptx, precision.sums.ptx %>\
% for size in sorted({layout.vector * dtype.size for layout in layouts} - {2}):
// Starts copying ${size} bytes, or writing zeros if they are not `present`.
INLINE void copy_async_${size}(local uchar *to, global const stored *from, bool present) {
    asm volatile("cp.async.${"cg" if size == 16 else "ca"}.shared.global [%0], [%1], ${size}, %2;"
        :: "r"(SHARED(to)), "l"(from), "r"(present ? ${size} : 0) : "memory");
}

% endfor
// Closes a group of copies.
INLINE void commit_copies(void) {
    asm volatile("cp.async.commit_group;" ::: "memory");
}

INLINE void wait_for_oldest_copies(void) {
    asm volatile("cp.async.wait_group %0;" :: "n"(STAGES - 2) : "memory");
}

INLINE void wait_for_all_copies(void) {
    asm volatile("cp.async.wait_group 0;" ::: "memory");
}
% for along_k in dict.fromkeys(each.along_k for each in layouts if strategy.uses_ldmatrix(each)):
<% name, modifier = ("load_matrices", "") if along_k else ("load_matrices_transposed", ".trans") %>\

// Four matrices of 8 rows of 16 bytes; lanes 8i to 8i + 7 give the rows of matrix i.
INLINE uint4 ${name}(local const uchar *row) {
    uint x, y, z, w;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4${modifier}.shared.b16 {%0, %1, %2, %3}, [%4];"
        : "=r"(x), "=r"(y), "=r"(z), "=r"(w) : "r"(SHARED(row)) : "memory");
    return (uint4)(x, y, z, w);
}
% endfor
% if precision.rounds_inputs:

// To ${precision.multiply}. The matrix cores would truncate, which doubles the error and biases it.
INLINE uint round_input(uint bits) {
    uint rounded;
    asm("cvt.rna.${factor}.${dtype.ptx} %0, %1;" : "=r"(rounded) : "f"(as_float(bits)));
    return rounded;
}
% endif

// Adds one step of K to 16 x 8 sums. `upper` and `lower` are rows 0 to 7 and 8 to 15 of A.
#define MMA_SUMS 4  // of those, for each lane
% if not all(map(strategy.uses_ldmatrix, layouts)):
#define COLUMN_LANES (WAVE / GROUP)  // lanes that share the step's K in one column
% endif
INLINE void mma(real sum[MMA_SUMS], const word *upper, const word *lower, const word *b) {
% if strategy.words == 2:
<% f, r = ("d", "d") if precision.is_double else ("r" if precision.sums.is_integer else "f", "r") %>\
    asm volatile("mma.sync.aligned.m16n8k${strategy.step_k}.row.col.${real}.${factor}.${factor}.${real} "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+${f}"(sum[0]), "+${f}"(sum[1]), "+${f}"(sum[2]), "+${f}"(sum[3])
        : "${r}"(upper[0]), "${r}"(lower[0]), "${r}"(upper[1]), "${r}"(lower[1]), "${r}"(b[0]), "${r}"(b[1]));
% else:
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+d"(sum[0]), "+d"(sum[1]) : "d"(upper[0]), "d"(b[0]));
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+d"(sum[2]), "+d"(sum[3]) : "d"(lower[0]), "d"(b[0]));
% endif
}
