## The one that includes it names `source`, with the same prefix.
<%page args="source_dtype, dtype, expansion, prefix=''"/>\
<%namespace name="types" file="types.cl.mako"/>\
<% high, wide = (prefix.upper() + name for name in ("HIGH", "WIDE")) %>\
// A complex product runs as a real one. Each element of the source becomes ${high} by ${wide} real ones,
// which the view's rows and cols count.
#define ${high} ${len(expansion)}u
#define ${wide} ${len(expansion[0])}u
INLINE ${stored(dtype)} ${prefix}expanded(global const ${prefix}source *from, const View view, uint row, uint col) {
    const long index = row / ${high} * view.row_stride + col / ${wide} * view.col_stride;
    const ${stored(dtype, 2)} z = ${types.read_complex(source_dtype, dtype, "from", "index")};
    const ${stored(dtype)} re = z.x, im = z.y;
<% top, bottom = expansion[0], expansion[-1] %>\
    if (row % ${high} == 0) return col % ${wide} == 0 ? ${top[0]} : ${top[-1]};
    return col % ${wide} == 0 ? ${bottom[0]} : ${bottom[-1]};
}
