<%inherit file="lines.cl.mako"/>\
<%namespace name="gate" file="../lib/gate.cl.mako"/>\
<%! from clmatmul.plan.emulation.moduli import MODULI, balanced %>\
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

% if scheme.planes:
#define MODULI ${len(MODULI)}
// For each: itself, its inverse, and the remainders of 2^16, 2^32 and 2^48.
constant float moduli[MODULI][5] = {
  % for modulus in MODULI:
    {${modulus}, (float)(1.0 / ${modulus}), ${", ".join(str(balanced(2**bits, modulus)) for bits in (16, 32, 48))}},
  % endfor
};
#define ROUNDER 0x1.8p23f  // adding it rounds to a whole number, which the lowest bits then hold

// Rounds to whole numbers, and writes their remainders to one plane for each modulus. That is done
// in float32, without any rounding, because most GPUs are slow at float64 and at dividing.
INLINE void write_remainders(global narrow *to, const View view, uint place,
                             const element x[SHARE]) {
    float digits[SHARE][4];  // in base 2^16, each from -2^15 to 2^15
    #pragma unroll
    for (int i = 0; i < SHARE; i++) {
        const long raised = convert_long(rint(x[i])) + 0x800080008000;
        #pragma unroll
        for (int d = 0; d < 3; d++) digits[i][d] = (int)(raised >> 16 * d & 0xffff) - 0x8000;
        digits[i][3] = (int)(raised >> 48);
    }
    #pragma unroll 1
    for (int plane = 0; plane < MODULI; plane++) {
        constant float *m = moduli[plane];
        // NVIDIA's compiler would write a vector of bytes in four pieces.
        uint words[SHARE / 4] = {0};
        #pragma unroll
        for (int i = 0; i < SHARE; i++) {
            const float folded =
                fma(digits[i][3], m[4], fma(digits[i][2], m[3], fma(digits[i][1], m[2], digits[i][0])));
            const float quotient = fma(folded, m[1], ROUNDER) - ROUNDER;
            words[i / 4] |= (as_uint(fma(quotient, -m[0], folded) + ROUNDER) & 0xff) << i % 4 * 8;
        }
        *(global uint4 *)(to + plane * view.batch_stride[0] + place) = vload4(0, words);
    }
}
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
    const Block block = block_at(group, from_view, CHUNK, LINES, 8);
    const int id = get_local_id(0), line = block.col + ${NAME}_LINE(id);
    if (line >= from_view.cols) return;
    from = ${NAME}_MATRIX(from, from_view, block.matrix);
    to += start_of(to_view, block.matrix${" * MODULI" if scheme.planes else ""}) + line * to_view.col_stride;
    const element scale = inverse(scales[start_of(scales_view, block.matrix) + line]);

    #pragma unroll 1
    for (uint share = ${NAME}_LANE(id); share < SHARES; share += LANES) {
        element x[SHARE];
        read_${name}(x, SHARE, from, from_view, line, block.row + share, SHARES);
        #pragma unroll
        for (int i = 0; i < SHARE; i++) x[i] *= scale;
        ${"write_remainders" if scheme.planes else f"write_halves_of_{name}"}(to, to_view, block.row + share * SHARE, x);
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
    const uint group = get_group_id(0), b_groups = count_blocks(b_view, CHUNK, LINES);
    if (group < b_groups) split_b(group, b, b_view, b_scales, b_scales_view, b_parts, b_parts_view);
    else split_a(group - b_groups, a, a_view, a_scales, a_scales_view, a_parts, a_parts_view);
}
