// c = alpha * sums + beta * c, for a product that could not be written straight into c, or that
// has no terms. A factor of 0 means that its matrix is not read.
<%namespace name="types" file="../lib/types.cl.mako"/>\
${types.declare([sums_dtype.real, c_dtype.real, real])}
<%include file="../lib/view.cl.mako"/>

#define ROWS ${rows}
#define COLS ${cols}
typedef ${stored(real)} real;
typedef ${stored(c_dtype.real)} result;

<%include file="../lib/epilogue.cl.mako" args="real=real, c_dtype=c_dtype.real, unused=['write_element'] * c_dtype.is_complex"/>

kernel __attribute__((reqd_work_group_size(ROWS * COLS, 1, 1)))
void scale(global const ${stored(sums_dtype.real)} *sums, const View sums_view,
% if c_dtype.is_complex:
           global result *c, const View c_view,
           const real alpha, const real beta, const real alpha_imag, const real beta_imag) {
% else:
           global result *c, const View c_view, const real alpha, const real beta) {
% endif
    const Block block = block_at(get_group_id(0), c_view, ROWS, COLS, 1);
    const int row = block.row + get_local_id(0) / COLS, col = block.col + get_local_id(0) % COLS;
    if (row >= c_view.rows || col >= c_view.cols) return;

    const long from = start_of(sums_view, block.matrix)
        + row * sums_view.row_stride + col * sums_view.col_stride;
    const long to = start_of(c_view, block.matrix) + row * c_view.row_stride + col * c_view.col_stride;
% if c_dtype.is_complex:
<% pair = stored(real, 2) %>\
    const ${pair} sum = alpha == 0 && alpha_imag == 0 ? (${pair})0
        : ${types.read_complex(sums_dtype, real, "sums", "from")};
    const ${pair} old = beta == 0 && beta_imag == 0 ? (${pair})0
        : ${types.read_complex(c_dtype, real, "c", "to")};

    // The factors' real parts, then their imaginary ones: i times (x, y) is (-y, x).
    ${pair} value = sum;
    EPILOGUE(${pair}, value, old, alpha, beta);
    if (alpha_imag != 0) value = fma((${pair})alpha_imag, (${pair})(-sum.y, sum.x), value);
    if (beta_imag != 0) value = fma((${pair})beta_imag, (${pair})(-old.y, old.x), value);
    vstore2(${convert(real, c_dtype.real, 2, "value")}, 0, c + 2 * to);
% else:
    write_element(c + to, alpha == 0 ? 0 : ${convert(sums_dtype, real, 1, "sums[from]")}, alpha, beta);
% endif
}
