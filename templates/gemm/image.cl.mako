<%inherit file="direct.cl.mako"/>\
<%namespace name="texels" file="../lib/texels.cl.mako"/>\
<%block name="about">\
// Register blocking on operands that come through the texture unit, a texel at a time. A texel holds
// raw bits, so that no value is changed on its way.
//
//     image --texture unit--> texels --> fragments --multiply--> sums
% if (image, layout) == ("2d", "linear"):
//
// The image has a line for each step of K.
% elif image == "2d":
//
// The panels form one stream of texels, which is folded into lines of FOLD.
% endif
</%block>
#define TEXEL ${dtype.texel}  // elements in a texel
% if image == "2d":
#define FOLD ${strategy.fold}u
constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
% endif

// One texel of an operand.
% if (image, layout) == ("2d", "linear"):
INLINE ${stored(dtype, dtype.texel)} read_texel(read_only image2d_t image, int2 place) {
    const uint4 texel = read_imageui(image, nearest, place);
% elif image == "2d":
INLINE ${stored(dtype, dtype.texel)} read_texel(read_only image2d_t image, int index) {
    const uint4 texel = read_imageui(image, nearest, (int2)(index % FOLD, index / FOLD));
% else:
INLINE ${stored(dtype, dtype.texel)} read_texel(read_only image1d_buffer_t image, int index) {
    const uint4 texel = read_imageui(image, index);
% endif
    return ${texels.decode(dtype, "texel")};
}

<%def name="unused()"><% return parent.unused() | {"stored"} %></%def>

<%def name="operand(name)">read_only ${texels.image_type(image)} ${name}</%def>

<%def name="locate(side)">\
<% a, A, M = side.letters %>\
% if layout == "tiled":
const int first = ${a}_start / TEXEL, pitch = PANEL_${M} / TEXEL;\
% elif image == "buffer":
const int first = ${a}_start / TEXEL, pitch = ${a}_view.row_stride / TEXEL;\
% else:
const int first = ${a}_start / TEXEL, pitch = ${a}_view.row_stride / TEXEL;
const int2 corner = (int2)(first % pitch, first / pitch);\
% endif
</%def>

<%def name="read(side, k)">\
<% a, A, M = side.letters %>\
% if (image, layout) == ("2d", "linear"):
read_texel(${a}, corner + (int2)(i * LANES_${M}, ${k}))\
% else:
read_texel(${a}, first + ${k} * pitch + i * LANES_${M})\
% endif
</%def>
