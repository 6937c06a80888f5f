## What a narrow kernel does to its sums in an emulated product, before it writes them.
<%! from clmatmul.plan.emulation.moduli import REAL %>\
% if precision.sums.is_integer:
<%
    planes = context.get("moduli", REAL).of_planes
    shift = min(planes).bit_length() - 2  # so that each inverse fits an int
%>\
// This kernel is a step of an emulated float64 product. Each matrix of the stack belongs to one
// modulus, and of each sum only the remainder is kept.
#define MODULI ${len(planes)}
constant int moduli[MODULI] = {
    ${in_rows(planes, 16)},
};
constant int inverses[MODULI] = {  // 2^${32 + shift} / modulus, rounded up
    ${in_rows((-(-2**(32 + shift) // each) for each in planes), 8)},
};
typedef struct {
    int modulus, inverse;
} Finish;
#define FINISH_OF(matrix) {moduli[(matrix) % MODULI], inverses[(matrix) % MODULI]}

// From 0 to the modulus, for a sum up to 2^${30 if 256 in planes else 28}.${" It fits a byte, since dividing by 256 is exact." * (256 in planes)}
INLINE real finished(const Finish *finish, real sum, int row, int col) {
    return sum - (mul_hi((int)sum, finish->inverse) >> ${shift}) * finish->modulus;
}
% else:
<% square = context.get("square") %>\
// This kernel is a step of an emulated float32 product. Each row of A and column of B was scaled by
// a power of two, and each element was split into two float16 numbers: a high half, and the low half
// that it leaves. Along K, ${strategy.half_run} of one kind follow ${strategy.half_run} of the other. A product of two elements is
//
//     low x high  +  high x low  +  high x high
typedef struct {
    global const real *of_rows, *of_cols;  // what undoes the scaling
    int last_row, last_col;
  % if square:
    global const int *marks;  // or none, if the next kernel may simply overwrite those squares
    int across;
  % endif
} Finish;
#define FINISH_OF(matrix) ${"\\"}
    {a_scales + start_of(a_scales_view, matrix), b_scales + start_of(b_scales_view, matrix), ${"\\"}
  % if square:
    c_view.rows - 1, c_view.cols - 1, ${"\\"}
    beta != 0 ? marks + start_of(marks_view, matrix) : 0, marks_view.cols}
  % else:
    c_view.rows - 1, c_view.cols - 1}
  % endif

INLINE real finished(const Finish *finish, real sum, int row, int col) {
    row = min(row, finish->last_row), col = min(col, finish->last_col);
  % if square:
    // A square that the guard has marked gets only beta C here. The next kernel adds its sums.
    if (finish->marks && finish->marks[(uint)row / ${square[0]} * finish->across + (uint)col / ${square[1]}]) sum = 0;
  % endif
    return sum * finish->of_rows[row] * finish->of_cols[col];
}
% endif
