## What the survey and the split share: how they read the lines of an operand.
<%namespace name="types" file="../lib/types.cl.mako"/>\
<%block name="about"/>
${types.declare([source_dtype.real, scheme.wide], [1, 2] if expansion else [1])}
<%include file="../lib/view.cl.mako"/>

// A line is a column of the view: a row of A, or a column of B. LANES work-items share one.
#define WORK_ITEMS ${work_items}
#define LANES ${lanes}
#define LINES (WORK_ITEMS / LANES)
% if along_k:
#define LANE_OF(id) ((id) % LANES)  // neighbours read neighbouring elements
#define LINE_OF(id) ((id) / LANES)
% else:
#define SIDE_BY_SIDE ${min(32 // scheme.wide.size, work_items // lanes) if lanes < 16 else work_items // lanes}  // neighbours, which read neighbouring elements
#define LANE_OF(id) ((id) / SIDE_BY_SIDE % LANES)
#define LINE_OF(id) ((id) / (SIDE_BY_SIDE * LANES) * SIDE_BY_SIDE + (id) % SIDE_BY_SIDE)
% endif
#define MATRIX_AT(from, view, matrix) ((from) + start_of(view, matrix) * ${source_dtype.size // source_dtype.real.size})
typedef ${stored(source_dtype.real)} source;
typedef ${stored(scheme.wide)} element;
% if expansion:

<%include file="../lib/expansion.cl.mako" args="source_dtype=source_dtype, dtype=scheme.wide, expansion=expansion"/>
% endif

// Elements k, k + step and so on, with zeros past the end. They are loaded together, to wait once.
INLINE void read_line(element *x, int count, global const source *from, const View view, int line, int k, int step) {
% if expansion:
    #pragma unroll
    for (int i = 0; i < count; i++) x[i] = k + i * step < view.rows ? expanded(from, view, k + i * step, line) : 0;
% else:
    from += k * view.row_stride + line * view.col_stride;
    #pragma unroll
    for (int i = 0; i < count; i++, from += step * view.row_stride)
        x[i] = i * step < view.rows - k ? ${convert(source_dtype, scheme.wide, 1, "*from")} : 0;
% endif
}
${next.body()}
