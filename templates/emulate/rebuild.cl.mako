<%!
    import math

    from clmatmul.core.dtypes import DOUBLE
    from clmatmul.plan.emulation.moduli import imaginary_unit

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
#define WIDTH ${width}  // real numbers for each work-item
#define MODULI ${len(moduli.values)}
#define PLANES ${len(moduli.of_planes)}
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

INLINE double rounded(const Wide sum) {
    const ulong middle = sum.low[1] + (sum.low[0] >> 32);
    const ulong lower = middle << 32 | (uint)sum.low[0];
    const long upper = as_long(sum.low[2] + (middle >> 32) + ((ulong)sum.top << 32));
    return fma((double)upper, 0x1p64, (double)lower);
}

// Each remainder counts a unit: the number whose remainder is 1 for that modulus and 0 for all others.
// Two units share the other moduli as a factor, so they are joined first, which halves the long
// multiplies. The sum is right but for a multiple of the product of all moduli, which `turns` finds.
% if moduli.is_complex:
// The remainders are of 2 re, or of 2 i im. The units make up for that.
% endif
% for part, divisor in dict(_re=lambda m: 2, _im=lambda m: 2 * imaginary_unit(m)).items() if moduli.is_complex else [("", lambda m: 1)]:
INLINE double rebuilt${part}(const uint remainders[MODULI]) {
    Wide sum = {{0}};
    float turns = 0.5f;
    uint pair;
  % for i in range(0, len(moduli.values), 2):
<%
    joined = moduli.values[i : i + 2]
    both = math.prod(joined)
    factor = moduli.product // both
    units = (moduli.unit(m) // factor * pow(divisor(m), -1, m) % both for m in joined)
%>\
    pair = ${" + ".join(f"remainders[{j}] * {unit}" for j, unit in enumerate(units, i))};
    add(&sum, pair, ${hexadecimal(factor)});
    turns = fma((float)pair, ${"%.9g" % (1 / both)}f, turns);  // over ${" x ".join(map(str, joined))}
  % endfor
    add(&sum, (uint)turns, ${hexadecimal(-moduli.product)});  // minus the product
    return rounded(sum);
}

% endfor
<%
    count = width // (1 + moduli.is_complex)  # elements of each plane
    words, col = vector_of("uint", count // 4), "col / 2" if moduli.is_complex else "col"
%>\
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

    planes += start_of(planes_view, block.matrix * PLANES) + row * planes_view.row_stride + ${col};
    ${words} loaded[PLANES];
    #pragma unroll
    for (int i = 0; i < PLANES; i++)
        loaded[i] = *(global const ${words} *)(planes + i * planes_view.batch_stride[0]);

% if context.get("square"):
    // A square that the guard has marked gets only beta C here. The next kernel adds its sums.
    marks += start_of(marks_view, block.matrix) + row / ${context["square"][0]} * marks_view.cols;
    const double a_scale =
        marks[col / ${context["square"][1]}] ? 0 : a_scales[start_of(a_scales_view, block.matrix) + row];
% else:
    const double a_scale = a_scales[start_of(a_scales_view, block.matrix) + row];
% endif
    b_scales += start_of(b_scales_view, block.matrix);
% if moduli.is_complex:
    const uint moduli[MODULI] = {${", ".join(map(str, moduli.values))}};
% endif
    double sums[WIDTH];
    uint remainders[MODULI];
% for j in range(count):
<%
    def byte(plane):
        return f"loaded[{plane}]{f'.s{j // 4}' * (count > 4)}{f' >> {j % 4 * 8}' * (j % 4 > 0)} & 0xff"
    scales = f"a_scale * b_scales[min({col}{plus(j)}, b_scales_view.cols - 1)]"
%>\
  % if moduli.is_complex:
    #pragma unroll
    for (int i = 0; i < MODULI; i++) remainders[i] = (${byte("2 * i")}) + (${byte("2 * i + 1")});
    sums[${2 * j}] = rebuilt_re(remainders) * ${scales};
    #pragma unroll
    for (int i = 0; i < MODULI; i++) remainders[i] = (${byte("2 * i")}) + moduli[i] - (${byte("2 * i + 1")});
    sums[${2 * j + 1}] = rebuilt_im(remainders) * ${scales};
  % else:
    #pragma unroll
    for (int i = 0; i < MODULI; i++) remainders[i] = ${byte("i")};
    sums[${j}] = rebuilt(remainders) * ${scales};
  % endif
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
