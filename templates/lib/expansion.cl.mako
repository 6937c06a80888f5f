## The one that includes it names `source` and `element`, which holds a `dtype`.
<%page args="source_dtype, dtype, expansion"/>\
<%namespace name="types" file="types.cl.mako"/>\
// A complex product runs as a real one. Each element of the source becomes HIGH by WIDE real ones,
// which the view's rows and cols count.
#define HIGH ${len(expansion)}u
#define WIDE ${len(expansion[0])}u
INLINE element expanded(global const source *from, const View view, uint row, uint col) {
    const long index = row / HIGH * view.row_stride + col / WIDE * view.col_stride;
    const ${stored(dtype, 2)} z = ${types.read_complex(source_dtype, dtype, "from", "index")};
    const element re = z.x, im = z.y;
<% top, bottom = expansion[0], expansion[-1] %>\
    if (row % HIGH == 0) return col % WIDE == 0 ? ${top[0]} : ${top[-1]};
    return col % WIDE == 0 ? ${bottom[0]} : ${bottom[-1]};
}
