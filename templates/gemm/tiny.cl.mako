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
<%
    is_alone = strategy.work_items == 1
    is_light = is_usual and keeps_place and tile_m * tile_n <= 4  # so that the loops' own work shows
    short_depths = () if not is_light else (4,) if a_in_fours else (1, 2, 3)
%>\
#define TILE_M ${tile_m}
#define TILE_N ${tile_n}
#define ROOM ((BLOCK_M * BLOCK_N + WORK_ITEMS - 1) / WORK_ITEMS * WORK_ITEMS)  // for each operand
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

% if is_usual:
// The stack has one axis, and no operand spans 2^31 elements.
typedef int offset;
#define FIRST_OF(view, matrix) ((offset)(matrix) * (offset)view.batch_stride[0])
% else:
<%include file="../lib/count.cl.mako"/>
typedef long offset;
#define FIRST_OF(view, matrix) (start_of(view, matrix) - view.offset)
% endif
#define PLACE_OF(view, matrix, row, col) (FIRST_OF(view, matrix) ${"\\"}
    + (offset)(row) * (offset)view.row_stride + (offset)(col) * (offset)view.col_stride)

// The part of an operand that is in local memory: `count` matrices, from row k and column x.
typedef struct {
    uint matrix, count;
    int k, depth, x, width;
} Slab;
% for name, (source, expansion, along_k, is_dense) in zip("ab", stagings):
<%
    inner, outer = ("k", "x") if along_k else ("x", "k")
    extent = dict(k="slab.depth", x="slab.width")
    turns = strategy.local_elements // strategy.work_items
    index = "place" if is_dense else "PLACE_OF(view, slab.matrix + matrix, slab.k + k, slab.x + x)"
    value = widen(convert(source, dtype, 1, f"from[{index}]"))
    if expansion:
        start = "from" + plus("(long)FIRST_OF(view, slab.matrix + matrix)", source.size // source.real.size)
        value = widen(f"{name}_expanded({start},\nview, slab.k + k, slab.x + x)")
%>
typedef ${stored(source.real)} ${name}_source;${f"  // {name} is in {source}, and is converted as it is staged" * (source is not dtype)}
  % if expansion:
<%include file="../lib/expansion.cl.mako" args="source_dtype=source, dtype=dtype, expansion=expansion, prefix=f'{name}_'"/>
  % endif
// In local memory it is contiguous along ${"K" if along_k else "M" if name == "a" else "N"}.${" It lies so already, with no gaps." * is_dense}
INLINE void stage_${name}(local real *to, global const ${name}_source *from, const View view, const Slab slab) {
    from += view.offset${f" * {source.size // source.real.size}" * source.is_complex}${" + PLACE_OF(view, slab.matrix, slab.k, slab.x)" * is_dense};
  % if is_alone and not is_dense:
    for (uint matrix = 0; matrix < slab.count; matrix++)
        for (int ${outer} = 0; ${outer} < ${extent[outer]}; ${outer}++)
            for (int ${inner} = 0; ${inner} < ${extent[inner]}; ${inner}++)
                *to++ = ${value};
  % else:
    const uint size = slab.count * slab.depth * slab.width;
  % endif
  % if is_alone and is_dense:
    for (uint place = 0; place < size; place++) to[place] = ${value};
  % elif not is_alone:
    % if not is_dense:
    const Divisor by_${inner} = divisor(${extent[inner]}), by_${outer} = divisor(${extent[outer]});
    % endif
    real held[${turns}];  // all are loaded first, to wait for memory once
    #pragma unroll
    for (uint i = 0; i < ${turns}; i++) {
        const uint place = get_local_id(0) + i * WORK_ITEMS;
    % if not is_dense:
        uint matrix = place;
        const int ${inner} = divide(&matrix, by_${inner}), ${outer} = divide(&matrix, by_${outer});
    % endif
        held[i] = place < size
            ? ${value} : 0;
    }
    #pragma unroll
    for (uint i = 0; i < ${turns}; i++) to[get_local_id(0) + i * WORK_ITEMS] = held[i];
  % endif
}
% endfor

<%def name="operand(name)">global const ${name}_source *restrict ${name}</%def>\
<%def name="more_arguments()">\
//   share_matrices  How many matrices of the stack a work-group takes. With 1, it may take a block.
//   share_rows, share_cols  The size of that block, or else of a matrix of C.
//   share_depth  The rows of K that it takes at a time. If that is not all, it has no more tiles
//                than work-items.
</%def>\
<%def name="more_parameters()"><%
    return [[f"const int share_{each}" for each in pair] for pair in [("matrices", "rows"), ("cols", "depth")]]
%></%def>\
<%def name="unused()"><% return {"stored", "start_of"} if is_usual else {"stored"} %></%def>\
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
        write_element(c + j * (offset)view.col_stride, ((real *)&sum)[j], alpha, beta);
    }
% endif
}

<% a_along_k, b_along_k = (each.along_k for each in stagings) %>\
// Multiplies the slabs, and writes C${"" if is_usual else " after the last ones"}.
INLINE void multiply(global result *c, const View c_view,
                     local const real *a_slab, local const real *b_slab,
                     const Slab of_a, const Slab of_b, int depth,
                     vector sum[TILE_M], ${"" if is_usual else "bool is_last, "}real alpha, real beta) {
    const int rows = of_a.width, cols = of_b.width;
    const Divisor down = divisor((rows + TILE_M - 1) / TILE_M);
    const Divisor across = divisor((cols + TILE_N - 1) / TILE_N);
% if keeps_place:
    // The work-items cover this many matrices at once. So each finds its place in a matrix only once.
    uint at_once = WORK_ITEMS;
    divide(&at_once, across);
    divide(&at_once, down);
    at_once = max(at_once, 1u);
% else:
    const uint at_once = of_a.count;  // matrices
% endif
    #pragma unroll 1
    for (uint tile = get_local_id(0); tile < at_once * down.size * across.size; tile += WORK_ITEMS) {
        // A tile's rows lie apart, so that neighbouring work-items write neighbouring elements.
        uint matrix = tile;
        const int col = divide(&matrix, across) * TILE_N, row = divide(&matrix, down);
% if keeps_place:
        #pragma unroll ${4 if is_light else 1}
        for (; matrix < of_a.count; matrix += at_once) {
% endif
        local const real *a_rows[TILE_M], *b_cols = b_slab + matrix * (depth * cols) + col${" * depth" * b_along_k};
        #pragma unroll
        for (int i = 0; i < TILE_M; i++)
            a_rows[i] = a_slab + matrix * (depth * rows)
                + min(row + i * (int)down.size, rows - 1)${" * depth" * a_along_k};

% if a_in_fours:
        // Rows that are a multiple of four long start in few banks. Wide reads collide less often.
        #pragma unroll 1
        for (int step = 0; step < depth; step += 4) {
            ${stored(precision.sums, 4)} fours[TILE_M];
            #pragma unroll
            for (int i = 0; i < TILE_M; i++) fours[i] = *(local const ${stored(precision.sums, 4)} *)(a_rows[i] + step);
  % for each in range(4):
            const vector factors_${each} = ${f"vload{tile_n}(0, b_cols)" if tile_n > 1 else "*b_cols"};
            b_cols += ${1 if b_along_k else "cols"};
            #pragma unroll
            for (int i = 0; i < TILE_M; i++) sum[i] = fma((vector)fours[i].s${each}, factors_${each}, sum[i]);
  % endfor
        }
% else:
        #pragma unroll ${1 if is_alone else 4}
        for (int step = 0; step < depth; step++, b_cols += ${1 if b_along_k else "cols"}) {
            const vector factors = ${f"vload{tile_n}(0, b_cols)" if tile_n > 1 else "*b_cols"};
            #pragma unroll
            for (int i = 0; i < TILE_M; i++)
                sum[i] = fma((vector)a_rows[i][step${"" if a_along_k else " * rows"}], factors, sum[i]);
        }
% endif
% if not is_usual:
        if (!is_last) return;
% endif

        const offset corner = PLACE_OF(c_view, of_a.matrix + matrix, of_a.x + row, of_b.x + col);
        #pragma unroll
        for (int i = 0; i < TILE_M; i++) {
            if (row + i * (int)down.size < rows)
                write_row(c + (corner + i * (offset)down.size * (offset)c_view.row_stride),
                          c_view, cols - col, sum[i], alpha, beta);
            sum[i] = 0;
        }
% if keeps_place:
        }
% endif
    }
}

${self.signature()} {
${gate.check()}\
    local real a_slab[ROOM]${" __attribute__((aligned(16)))" * a_in_fours};
    local real b_slab[ROOM${" + TILE_N" * (tile_n > 1)}];${"  // a tile that crosses the edge reads on" * (tile_n > 1)}
    Block block = {get_group_id(0) * share_matrices, 0, 0};
    if (share_matrices == 1) block = block_at(get_group_id(0), c_view, share_rows, share_cols, BAND);
    const uint matrices = ${"c_view.batch[0]" if is_usual else "count_blocks(c_view, c_view.rows, c_view.cols)"};
    const uint count = min((uint)share_matrices, matrices - block.matrix);
    const int rows = min(share_rows, c_view.rows - block.row);
    const int cols = min(share_cols, c_view.cols - block.col);
    c += c_view.offset;

    vector sum[TILE_M] = {0};
% if is_usual:
    const int k = 0, depth = share_depth;
% else:
    for (int k = 0; k < b_view.rows; k += share_depth) {
    const int depth = min(share_depth, b_view.rows - k);
    const bool is_last = k + depth >= b_view.rows;
  % if not is_alone:
    barrier(CLK_LOCAL_MEM_FENCE);
  % endif
% endif
    const Slab of_a = {block.matrix, count, k, depth, block.row, rows};
    const Slab of_b = {block.matrix, count, k, depth, block.col, cols};
    stage_a(a_slab, a, a_view, of_a);
    stage_b(b_slab, b, b_view, of_b);
% if not is_alone:
    barrier(CLK_LOCAL_MEM_FENCE);
% endif

% if short_depths:
    // A loop over so few steps would cost more than the steps, so each of these depths has a copy.
% endif
% for each in short_depths:
    ${"" if loop.first else "else "}if (depth == ${each}) multiply(c, c_view, a_slab, b_slab, of_a, of_b, ${each}, sum, alpha, beta);
% endfor
    ${"else " if short_depths else ""}multiply(c, c_view, a_slab, b_slab, of_a, of_b, depth, sum, ${"" if is_usual else "is_last, "}alpha, beta);
% if not is_usual:
    }
% endif
}
