<%inherit file="base.cl.mako"/>\
<%namespace name="gate" file="../lib/gate.cl.mako"/>\
<%block name="about">\
// For stacks of small matrices. A work-group copies as many whole matrices as fit into local memory,
// so that its reads coalesce however short the rows are. Its work-items then take the tiles in turn.
//
//     global | matrix 0 | matrix 1 | ... | --stage--> local memory --> tile --> C
//
// The sides are run-time values, so one build serves them all. Of a matrix that does not fit, a
// work-group takes one block.
</%block>
<% is_alone = strategy.work_items == 1 %>\
#define TILE_M ${tile_m}
#define TILE_N ${tile_n}
#define ROOM (BLOCK_M * BLOCK_N)  // elements of each operand in local memory
typedef ${stored(precision.sums, tile_n)} vector;

// Divides a small number by a multiply.
typedef struct {
    uint size, inverse;
} Divisor;

INLINE Divisor divisor(uint size) {
    const Divisor made = {size, 0x80000000 / size + 1};
    return made;
}

// Leaves the quotient in `number`, and returns the remainder.
INLINE uint divide(uint *number, const Divisor by) {
    const uint whole = *number;
    *number = mul_hi(2 * whole, by.inverse);
    return whole - *number * by.size;
}

// Like start_of, but without a division where the stack has one axis.
INLINE long first_of(const View view, uint matrix) {
    return view.batch[1] == 1 ? view.offset + matrix * view.batch_stride[0] : start_of(view, matrix);
}

// The part of an operand that is in local memory: `count` matrices, from row k and column x.
typedef struct {
    uint matrix, count;
    int k, depth, x, width;
    bool along_k;  // whether it lies that way there
} Slab;
% for name, (source, expansion) in zip("ab", sources):
<%
    is_converted = source is not dtype or expansion
    kind = f"{name}_source" if is_converted else "stored"
    def read(index):
        return widen(convert(source, dtype, 1, f"from[{index}]"))
%>
  % if is_converted:
typedef ${stored(source.real)} ${kind};  // ${name} is in ${source}, and is converted as it is staged
  % endif
  % if expansion:
<%include file="../lib/expansion.cl.mako" args="source_dtype=source, dtype=dtype, expansion=expansion, prefix=f'{name}_'"/>
  % endif
INLINE void stage_${name}(local real *to, global const ${kind} *restrict from, const View view, const Slab slab) {
    const uint size = slab.count * slab.depth * slab.width;
    const int line = slab.along_k ? slab.depth : slab.width, lines = slab.along_k ? slab.width : slab.depth;
  % if not expansion:
    const long step = slab.along_k ? view.row_stride : view.col_stride;
    const long pitch = slab.along_k ? view.col_stride : view.row_stride;
    from += slab.k * view.row_stride + slab.x * view.col_stride;

    // Without gaps, it is a plain copy.
    if ((line == 1 || step == 1) && (lines == 1 || pitch == line)
        && (slab.count == 1 || (view.batch[1] == 1 && view.batch_stride[0] == lines * line))) {
        from += first_of(view, slab.matrix);
${copy(read("place"), " " * 8)}\
        return;
    }

  % endif
    const Divisor by_line = divisor(line), by_lines = divisor(lines);
<%
    steps = "uint matrix = place;", "const uint along = divide(&matrix, by_line), across = divide(&matrix, by_lines);"
    start = "first_of(view, slab.matrix + matrix)"
    value = read(f"{start} + across * pitch + along * step")
    if expansion:
        steps += ("const uint k = slab.k + (slab.along_k ? along : across), x = slab.x + (slab.along_k ? across : along);",)
        value = widen(f"{name}_expanded(from + {start} * {source.size // source.real.size}, view, k, x)")
%>\
${copy(value, " " * 4, steps)}\
}
% endfor

## Gives each `place` of a slab its value.
<%def name="copy(value, indent, steps=())">\
% if strategy.work_items == 1:
${indent}for (uint place = 0; place < size; place++) {
  % for step in steps:
${indent}    ${step}
  % endfor
${indent}    to[place] = ${value};
${indent}}
% else:
<% turns = -(-strategy.room // strategy.work_items) %>\
${indent}real held[${turns}];  // all are loaded first, to wait for memory once
${indent}#pragma unroll
${indent}for (uint i = 0, place = get_local_id(0); i < ${turns}; i++, place += WORK_ITEMS) {
  % for step in steps:
${indent}    ${step}
  % endfor
${indent}    if (place < size) held[i] = ${value};
${indent}}
${indent}#pragma unroll
${indent}for (uint i = 0, place = get_local_id(0); i < ${turns}; i++, place += WORK_ITEMS)
${indent}    if (place < size) to[place] = held[i];
% endif
</%def>\
<%def name="operand(name)">\
<% source, expansion = sources[name == "b"] %>\
global const ${f"{name}_source" if source is not dtype or expansion else "stored"} *restrict ${name}\
</%def>\
<%def name="more_arguments()">\
//   share_matrices, share_rows, share_cols
//                What a work-group takes of C: so many whole matrices, or a block of one.
//   share_depth  The rows of K that it takes at a time. If that is not all, it has no more tiles
//                than work-items.
</%def>\
<%def name="more_parameters()">,
          const int share_matrices, const int share_rows, const int share_cols, const int share_depth\
</%def>\
// Writes one row of a tile, of which `cols` elements are inside C.
INLINE void write_row(global result *c, const View view, int cols, vector sum, real alpha, real beta) {
% if tile_n == 1:
    write_element(c, sum, alpha, beta);
% else:
  % if is_alone:
    if (cols >= TILE_N && view.col_stride == 1) {
        EPILOGUE(vector, sum, ${convert(c_dtype, precision.sums, tile_n, f"vload{tile_n}(0, c)")}, alpha, beta);
        vstore${tile_n}(${convert(precision.sums, c_dtype, tile_n, "sum")}, 0, c);
        return;
    }
  % endif
    #pragma unroll ${"1" if is_alone else ""}
    for (int j = 0; j < TILE_N; j++) {
        if (j == cols) return;
        write_element(c + j * view.col_stride, ((real *)&sum)[j], alpha, beta);
    }
% endif
}

${self.signature()} {
${gate.check()}\
    local real a_slab[ROOM], b_slab[ROOM${" + TILE_N" * (tile_n > 1)}];${"  // a tile that crosses the edge reads on" * (tile_n > 1)}
    const Block block = block_at(get_group_id(0), c_view, share_rows, share_cols, BAND);
    const uint first = block.matrix * share_matrices;
    const uint count = min((uint)share_matrices, count_blocks(c_view, c_view.rows, c_view.cols) - first);
    const int rows = min(share_rows, c_view.rows - block.row), cols = min(share_cols, c_view.cols - block.col);
    const Divisor down = divisor((rows + TILE_M - 1) / TILE_M), across = divisor((cols + TILE_N - 1) / TILE_N);
    c += block.row * c_view.row_stride + block.col * c_view.col_stride;

    vector sum[TILE_M] = {0};
    for (int k = 0; k < b_view.rows; k += share_depth) {
        // An operand keeps its order in local memory${", but for b, whose rows are read as vectors" * (tile_n > 1)}.
        const int depth = min(share_depth, b_view.rows - k);
        const Slab of_a = {first, count, k, depth, block.row, rows, abs(a_view.row_stride) < abs(a_view.col_stride)};
        const Slab of_b = {first, count, k, depth, block.col, cols, ${"false" if tile_n > 1 else "abs(b_view.row_stride) < abs(b_view.col_stride)"}};
% if not is_alone:
        barrier(CLK_LOCAL_MEM_FENCE);
% endif
        stage_a(a_slab, a, a_view, of_a);
        stage_b(b_slab, b, b_view, of_b);
% if not is_alone:
        barrier(CLK_LOCAL_MEM_FENCE);
% endif
        const int a_step = of_a.along_k ? 1 : rows, a_pitch = of_a.along_k ? depth : 1;
        const int b_step = of_b.along_k ? 1 : cols, b_pitch = of_b.along_k ? depth : 1;

        for (uint tile = get_local_id(0); tile < count * down.size * across.size; tile += WORK_ITEMS) {
            // A tile's rows lie apart, so that neighbouring work-items write neighbouring elements.
            uint matrix = tile;
            const int col = divide(&matrix, across) * TILE_N, row = divide(&matrix, down);
            local const real *a_rows[TILE_M], *b_row = b_slab + matrix * depth * cols + col * b_pitch;
            #pragma unroll
            for (int i = 0; i < TILE_M; i++) a_rows[i] = a_slab + matrix * depth * rows + min(row + i * (int)down.size, rows - 1) * a_pitch;

            #pragma unroll ${1 if is_alone else 2}
            for (int at = 0; at != depth * a_step; at += a_step, b_row += b_step) {
                const vector factors = ${f"vload{tile_n}(0, b_row)" if tile_n > 1 else "*b_row"};
                #pragma unroll
                for (int i = 0; i < TILE_M; i++) sum[i] = fma((vector)a_rows[i][at], factors, sum[i]);
            }
            if (k + depth < b_view.rows) break;

            global result *corner = c + first_of(c_view, first + matrix) + row * c_view.row_stride + col * c_view.col_stride;
            #pragma unroll
            for (int i = 0; i < TILE_M; i++, corner += down.size * c_view.row_stride) {
                if (row + i * (int)down.size < rows) write_row(corner, c_view, cols - col, sum[i], alpha, beta);
                sum[i] = 0;
            }
        }
    }
}
