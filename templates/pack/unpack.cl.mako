// Copies a result that a kernel wrote into an image, a texel for each work-item.
<%namespace name="types" file="../lib/types.cl.mako"/>\
<%namespace name="texels" file="../lib/texels.cl.mako"/>\
${types.declare([dtype])}
<%include file="../lib/view.cl.mako" args="unused={'start_of', 'Block', 'block_at'}"/>

#define TEXEL ${dtype.texel}

kernel void unpack(read_only image2d_t from, global ${stored(dtype)} *to, const View to_view) {
    const int pitch = (to_view.cols + TEXEL - 1) / TEXEL;
    const int row = get_global_id(0) / pitch, col = get_global_id(0) % pitch * TEXEL;
    if (row >= to_view.rows) return;
    const int2 place = (int2)(col / TEXEL, row);
% if floats:
    const ${stored(dtype, dtype.texel)} texel = ${convert(dtype.widened, dtype, dtype.texel, "read_imagef(from, place)")};
% else:
    const ${stored(dtype, dtype.texel)} texel = ${texels.decode(dtype, "read_imageui(from, place)")};
% endif
    to += row * to_view.row_stride + col;
% for i in range(dtype.texel):
    if (col${plus(i)} < to_view.cols) to[${i}] = texel.s${i};
% endfor
}
