## Every kernel that writes C does it through this. The one that includes it names `result` and `real`.
<%page args="real, c_dtype, unused=()"/>\
% if real.is_integer:
// OpenCL has fma only for floats. Sums are int32, held as uint so that C lets them wrap around.
#undef fma
#define fma(a, b, c) ((a) * (b) + (c))

% endif
// The epilogue: turns `sum`, a variable of type T, into the new value of C. With beta 0, `old` is
// not evaluated, so C may hold NaN.
#define EPILOGUE(T, sum, old, alpha, beta) ${"\\"}
    { sum *= alpha; if (beta != 0) sum = fma((T)(beta), old, sum); }
% if "write_element" not in unused:

INLINE void write_element(global result *c, real sum, real alpha, real beta) {
    EPILOGUE(real, sum, ${convert(c_dtype, real, 1, "*c")}, alpha, beta);
    *c = ${convert(real, c_dtype, 1, "sum")};
}
% endif
