## What the survey, the guard and the split share: how they read the lines of each operand.
<%namespace name="types" file="../lib/types.cl.mako"/>\
<%block name="about"/>
${types.declare([*(each.dtype.real for each in operands), scheme.wide])}
<%include file="../lib/view.cl.mako"/>

// A line is a column of a view: a row of A, or a column of B. LANES work-items share one.
#define WORK_ITEMS ${work_items}
#define LANES ${lanes}
#define LINES (WORK_ITEMS / LANES)
% if not all(each.along_k for each in operands):
#define SIDE_BY_SIDE ${min(32 // scheme.wide.size, work_items // lanes) if lanes < 16 else work_items // lanes}  // lines that neighbours read, where K is not contiguous
% endif
typedef ${stored(scheme.wide)} element;
% if "power_of_two" not in self.unused():

INLINE element power_of_two(int exponent) {
    return ${"as_double((long)(exponent + 1023) << 52)" if scheme.planes else "as_float((exponent + 127) << 23)"};
}
% endif
% for name, dtype, expansion, along_k in operands:
<% NAME = name.upper() %>
// Neighbouring work-items read neighbouring elements of ${name}.
  % if along_k:
#define ${NAME}_LANE(id) ((id) % LANES)
#define ${NAME}_LINE(id) ((id) / LANES)
  % else:
#define ${NAME}_LANE(id) ((id) / SIDE_BY_SIDE % LANES)
#define ${NAME}_LINE(id) ((id) / (SIDE_BY_SIDE * LANES) * SIDE_BY_SIDE + (id) % SIDE_BY_SIDE)
  % endif
#define ${NAME}_MATRIX(from, view, matrix) ((from)${plus("start_of(view, matrix)", dtype.size // dtype.real.size)})
typedef ${stored(dtype.real)} ${name}_source;
  % if expansion:

<%include file="../lib/expansion.cl.mako" args="source_dtype=dtype, dtype=scheme.wide, expansion=expansion, prefix=name + '_'"/>
  % endif

// Elements k, k + step and so on, with zeros past the end. They are loaded together, to wait once.
INLINE void read_${name}(element *x, int count, global const ${name}_source *from, const View view,
                   int line, int k, int step) {
<%
    if expansion:  # so that the compiler sees which part each one is
        further = times(f"i * step / (int){NAME}_HIGH * view.row_stride", dtype.size // dtype.real.size)
        value, advance = f"{name}_expanded(from + {further},\nview, k + i * step % {NAME}_HIGH, line)", ""
    else:
        value, advance = convert(dtype, scheme.wide, 1, "*from"), ", from += step * view.row_stride"
%>\
  % if not expansion:
    from += k * view.row_stride + line * view.col_stride;
  % endif
    // The usual case has its own copy. With checks, compilers wait for one load after another.
    if ((count - 1) * step < view.rows - k) {
        #pragma unroll
        for (int i = 0; i < count; i++${advance})
            x[i] = ${value};
    } else {
        #pragma unroll
        for (int i = 0; i < count; i++${advance})
            x[i] = i * step >= view.rows - k ? 0
                : ${value};
    }
}
% endfor
${next.body()}
<%def name="unused()"><% return set() %></%def>
