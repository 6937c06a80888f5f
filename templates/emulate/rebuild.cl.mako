<%!
    from clmatmul.core.dtypes import DOUBLE
    from clmatmul.plan.emulation.moduli import MODULI, PRODUCT, unit

    def hexadecimal(number):
        return ", ".join("0x%08x" % ((number >> shift) % 2**32) for shift in range(0, 128, 32))
%>\
<%namespace name="types" file="../lib/types.cl.mako"/>\
<%namespace name="gate" file="../lib/gate.cl.mako"/>\
// The last step of an emulated float64 product. It finds each whole-number sum from its remainders
// (the Chinese remainder theorem), rounds it, undoes the scaling and writes C.
${types.declare([DOUBLE])}
<%include file="../lib/view.cl.mako"/>

#define ROWS ${rows}
#define COLS ${cols}
#define WIDTH ${width}  // elements for each work-item
#define MODULI ${len(MODULI)}
typedef double real;
typedef double result;
typedef double${width} vector;

<%include file="../lib/epilogue.cl.mako" args="real=DOUBLE, c_dtype=DOUBLE"/>

// A number of 128 bits in four words, the lowest first. They have room for their carries.
typedef struct {
    ulong low[3];
    uint top;
} Wide;

INLINE void add(Wide *sum, uint times, uint w0, uint w1, uint w2, uint w3) {
    sum->low[0] += (ulong)times * w0;
    sum->low[1] += (ulong)times * w1;
    sum->low[2] += (ulong)times * w2;
    sum->top += times * w3;
}

// Each remainder counts a unit: the number whose remainder is 1 for that modulus and 0 for all others.
// Two units share the other moduli as a factor, so they are joined first, which halves the long
// multiplies. The sum is right but for a multiple of the product of all moduli, which `turns` finds.
INLINE double rebuilt(const uint remainders[MODULI]) {
    Wide sum = {{0}};
    float turns = 0.5f;
    uint pair;
% for i in range(0, len(MODULI), 2):
<%
    one, other = MODULI[i : i + 2]
    factor = PRODUCT // (one * other)
%>\
    pair = remainders[${i}] * ${unit(one) // factor} + remainders[${i + 1}] * ${unit(other) // factor};
    add(&sum, pair, ${hexadecimal(factor)});
    turns = fma((float)pair, ${"%.9g" % (1 / (one * other))}f, turns);  // over ${one} x ${other}
% endfor
    add(&sum, (uint)turns, ${hexadecimal(-PRODUCT)});  // minus the product

    const ulong middle = sum.low[1] + (sum.low[0] >> 32);
    const ulong lower = middle << 32 | (uint)sum.low[0];
    const long upper = as_long(sum.low[2] + (middle >> 32) + ((ulong)sum.top << 32));
    return fma((double)upper, 0x1p64, (double)lower);
}

kernel __attribute__((reqd_work_group_size(ROWS * COLS, 1, 1)))
void rebuild(global const uchar *restrict planes, const View planes_view,
             global const double *restrict a_scales, const View a_scales_view,
             global const double *restrict b_scales, const View b_scales_view,
             global double *restrict c, const View c_view, const double alpha, const double beta${gate.parameters()}) {
${gate.check()}\
    const Block block = block_at(get_group_id(0), c_view, ROWS, COLS * WIDTH, 1);
    const int row = block.row + get_local_id(0) / COLS;
    const int col = block.col + get_local_id(0) % COLS * WIDTH;
    if (row >= c_view.rows || col >= c_view.cols) return;

    planes += start_of(planes_view, block.matrix * MODULI) + row * planes_view.row_stride + col;
    ${vector_of("uint", width // 4)} loaded[MODULI];
    #pragma unroll
    for (int i = 0; i < MODULI; i++)
        loaded[i] = *(global const ${vector_of("uint", width // 4)} *)(planes + i * planes_view.batch_stride[0]);

    const double a_scale = a_scales[start_of(a_scales_view, block.matrix) + row];
    b_scales += start_of(b_scales_view, block.matrix);
    double sums[WIDTH];
    uint remainders[MODULI];
% for j in range(width):
    #pragma unroll
    for (int i = 0; i < MODULI; i++) remainders[i] = loaded[i].s${j // 4}${f" >> {j % 4 * 8}" if j % 4 else ""} & 0xff;
    sums[${j}] = rebuilt(remainders) * a_scale * b_scales[min(col${plus(j)}, c_view.cols - 1)];
% endfor

    c += start_of(c_view, block.matrix) + row * c_view.row_stride + col * c_view.col_stride;
    if (col + WIDTH <= c_view.cols && c_view.col_stride == 1 && (size_t)c % sizeof(vector) == 0) {
        vector sum = vload${width}(0, sums);
        EPILOGUE(vector, sum, *(global vector *)c, alpha, beta);
        *(global vector *)c = sum;
    } else {
        #pragma unroll
        for (int j = 0; j < WIDTH; j++)
            if (col + j < c_view.cols) write_element(c + j * c_view.col_stride, sums[j], alpha, beta);
    }
}
