<%inherit file="lines.cl.mako"/>\
<%namespace name="gate" file="../lib/gate.cl.mako"/>\
<%! from clmatmul.plan.emulation.moduli import balanced, imaginary_unit %>\
<%def name="unused()"><% return {"power_of_two"} %></%def>\
<%block name="about">\
// Scales the operands of an emulated product, and splits each element into narrow parts.
//
// The order of a sum's terms is free, as long as both operands agree on it. So within each chunk of K
// a work-item reads every eighth element, and writes those side by side. Reads and writes are then
// both contiguous across work-items, whichever way the source lies, with no local memory.
</%block>
<% count = scheme.chunk // 8 %>
<%include file="../lib/count.cl.mako"/>
#define CHUNK ${scheme.chunk}
#define SHARES 8  // in a chunk
#define SHARE (CHUNK / SHARES)
typedef ${stored(scheme.narrow.inputs)} narrow;

% if scheme.moduli:
#define MODULI ${len(scheme.moduli.values)}
#define PLANES ${scheme.planes[0]}
// For each: itself, its inverse, and the remainders of 2^16, 2^32 and 2^48.${" Then what stands for i." * scheme.is_complex}
constant float moduli[MODULI][${5 + scheme.is_complex}] = {
  % for modulus in scheme.moduli.values:
<% factors = [2**16, 2**32, 2**48, *([imaginary_unit(modulus)] if scheme.is_complex else [])] %>\
    {${modulus}, (float)(1.0 / ${modulus}), ${", ".join(str(balanced(each, modulus)) for each in factors)}},
  % endfor
};
#define ROUNDER 0x1.8p23f  // adding it rounds to a whole number, which the lowest bits then hold

// Remainders are found in float32, without any rounding, because most GPUs are slow at float64 and
// at dividing. These are the digits of the nearest whole number, each from -2^15 to 2^15.
INLINE float4 digits_of(element x) {
    const long raised = convert_long(rint(x)) + 0x800080008000;
    return (float4)((int)(raised & 0xffff) - 0x8000, (int)(raised >> 16 & 0xffff) - 0x8000,
                    (int)(raised >> 32 & 0xffff) - 0x8000, (int)(raised >> 48));
}

// A number below 2^24 with the same remainder.
INLINE float folded(float4 digits, constant float *m) {
    return fma(digits.w, m[4], fma(digits.z, m[3], fma(digits.y, m[2], digits.x)));
}

INLINE float reduced(float x, constant float *m) {
    return fma(fma(x, m[1], ROUNDER) - ROUNDER, -m[0], x);
}

// Puts the remainder in byte i. NVIDIA's compiler would write a vector of bytes in four pieces.
INLINE void put(uint *words, int i, float x, constant float *m) {
    words[i / 4] |= (as_uint(reduced(x, m) + ROUNDER) & 0xff) << i % 4 * 8;
}

  % if scheme.is_complex:
// For each modulus, one plane gets re + i im and the next re - i im.
INLINE void write_remainders(global narrow *to, const View view, uint place,
                             const element re[SHARE], const element im[SHARE]) {
    float4 of_re[SHARE], of_im[SHARE];
    #pragma unroll
    for (int i = 0; i < SHARE; i++) of_re[i] = digits_of(re[i]), of_im[i] = digits_of(im[i]);
    #pragma unroll 1
    for (int plane = 0; plane < PLANES; plane += 2) {
        constant float *m = moduli[plane / 2];
        uint plus[SHARE / 4] = {0}, minus[SHARE / 4] = {0};
        #pragma unroll
        for (int i = 0; i < SHARE; i++) {
            const float x = folded(of_re[i], m), y = reduced(folded(of_im[i], m), m);
            put(plus, i, fma(y, m[5], x), m);
            put(minus, i, fma(y, -m[5], x), m);
        }
        *(global uint4 *)(to + plane * view.batch_stride[0] + place) = vload4(0, plus);
        *(global uint4 *)(to + (plane + 1) * view.batch_stride[0] + place) = vload4(0, minus);
    }
}
  % else:
// One plane for each modulus.
INLINE void write_remainders(global narrow *to, const View view, uint place,
                             const element x[SHARE]) {
    float4 digits[SHARE];
    #pragma unroll
    for (int i = 0; i < SHARE; i++) digits[i] = digits_of(x[i]);
    #pragma unroll 1
    for (int plane = 0; plane < PLANES; plane++) {
        uint words[SHARE / 4] = {0};
        #pragma unroll
        for (int i = 0; i < SHARE; i++) put(words, i, folded(digits[i], moduli[plane]), moduli[plane]);
        *(global uint4 *)(to + plane * view.batch_stride[0] + place) = vload4(0, words);
    }
}
  % endif
% else:
<%
    width = min(run, count)
    words = f"uint{width // 2}"
%>\
#define RUN ${run}  // halves of one kind, before those of the next
  % if width < count:
#define WIDTH ${width}  // in each write
  % endif
  % for name, kinds in zip("ab", halves):

INLINE void write_halves_of_${name}(global narrow *to, const View view, uint place, const element x[SHARE]) {
    % for i in c_for("i", "SHARE", count // width, step="WIDTH, place += WIDTH"):
    const float${width} whole = vload${width}(0, x${plus(i)});
    ushort${width} high, low;
    vstore_half${width}(whole, 0, (half *)&high);
    vstore_half${width}(whole - vload_half${width}(0, (const half *)&high), 0, (half *)&low);
    // As words: NVIDIA's compiler would write a vector of ushorts in two pieces.
    global narrow *first = to + place / RUN * RUN * ${len(kinds)} + place % RUN;
      % for half in kinds:
    *(global ${words} *)(first${plus(loop.index, "RUN")}) = convert_${words}(${half}.even) | convert_${words}(${half}.odd) << 16;
      % endfor
    % endfor
}
  % endfor
% endif

// Of a power of two, and exact on every device.
INLINE element inverse(element x) {
    return ${"as_double(2 * as_ulong(1.0) - as_ulong(x))" if scheme.planes else "as_float(2 * as_uint(1.0f) - as_uint(x))"};
}
% for name in "ab":
<% NAME = name.upper() %>
INLINE void split_${name}(uint group, global const ${name}_source *from, const View from_view,
                    global const element *scales, const View scales_view,
                    global narrow *to, const View to_view) {
    const Block block = block_at(group, from_view, CHUNK${" * 2" * scheme.is_complex}, LINES, 8);
    const int id = get_local_id(0), line = block.col + ${NAME}_LINE(id);
    if (line >= from_view.cols) return;
    from = ${NAME}_MATRIX(from, from_view, block.matrix);
    to += start_of(to_view, block.matrix${" * PLANES" if scheme.planes else ""}) + line * to_view.col_stride;
    const element scale = inverse(scales[start_of(scales_view, block.matrix) + line]);

    #pragma unroll 1
    for (uint share = ${NAME}_LANE(id); share < SHARES; share += LANES) {
  % if scheme.is_complex:
        element re[SHARE], im[SHARE];
        read_${name}(re, SHARE, from, from_view, line, block.row + 2 * share, 2 * SHARES);
        read_${name}(im, SHARE, from, from_view, line, block.row + 2 * share + 1, 2 * SHARES);
        #pragma unroll
        for (int i = 0; i < SHARE; i++) re[i] *= scale, im[i] *= ${"-" * conjugates[loop.index]}scale;
        write_remainders(to, to_view, block.row / 2 + share * SHARE, re, im);
  % else:
        element x[SHARE];
        read_${name}(x, SHARE, from, from_view, line, block.row + share, SHARES);
        #pragma unroll
        for (int i = 0; i < SHARE; i++) x[i] *= scale;
        ${"write_remainders" if scheme.planes else f"write_halves_of_{name}"}(to, to_view, block.row + share * SHARE, x);
  % endif
    }
}
% endfor

// The first work-groups take b, since the survey has left some of it in the cache.
kernel __attribute__((reqd_work_group_size(WORK_ITEMS, 1, 1)))
void split(global const a_source *restrict a, const View a_view,
           global const b_source *restrict b, const View b_view,
           global const element *restrict a_scales, const View a_scales_view,
           global const element *restrict b_scales, const View b_scales_view,
           global narrow *restrict a_parts, const View a_parts_view,
           global narrow *restrict b_parts, const View b_parts_view${gate.parameters()}) {
${gate.check()}\
    const uint group = get_group_id(0), b_groups = count_blocks(b_view, CHUNK${" * 2" * scheme.is_complex}, LINES);
    if (group < b_groups) split_b(group, b, b_view, b_scales, b_scales_view, b_parts, b_parts_view);
    else split_a(group - b_groups, a, a_view, a_scales, a_scales_view, a_parts, a_parts_view);
}
