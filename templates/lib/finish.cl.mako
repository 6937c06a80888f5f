## What a narrow kernel does to its sums in an emulated product, before it writes them.
<%! from clmatmul.plan.emulation.moduli import MODULI %>\
% if precision.sums.is_integer:
// This kernel is a step of an emulated float64 product. Each matrix of the stack belongs to one
// modulus, and of each sum only the remainder is kept.
#define MODULI ${len(MODULI)}
constant int moduli[MODULI] = {
    ${in_rows(MODULI, 16)},
};
constant int inverses[MODULI] = {  // 2^38 / modulus, rounded up
    ${in_rows((-(-2**38 // each) for each in MODULI), 8)},
};
typedef struct {
    int modulus, inverse;
} Finish;
#define FINISH_OF(matrix) {moduli[(matrix) % MODULI], inverses[(matrix) % MODULI]}

// From 0 to the modulus, for a sum up to 2^30. It fits a byte, since dividing by 256 is exact.
INLINE real finished(const Finish *finish, real sum, int row, int col) {
    return sum - (mul_hi((int)sum, finish->inverse) >> 6) * finish->modulus;
}
% else:
// This kernel is a step of an emulated float32 product. Each row of A and column of B was scaled by
// a power of two, and each element was split into two float16 numbers: a high half, and the low half
// that it leaves. Along K, ${strategy.half_run} of one kind follow ${strategy.half_run} of the other. A product of two elements is
//
//     low x high  +  high x low  +  high x high
typedef struct {
    global const real *of_rows, *of_cols;  // what undoes the scaling
    int last_row, last_col;
} Finish;
#define FINISH_OF(matrix) ${"\\"}
    {a_scales + start_of(a_scales_view, matrix), b_scales + start_of(b_scales_view, matrix), ${"\\"}
    c_view.rows - 1, c_view.cols - 1}

INLINE real finished(const Finish *finish, real sum, int row, int col) {
    return sum * finish->of_rows[min(row, finish->last_row)]
        * finish->of_cols[min(col, finish->last_col)];
}
% endif
