<%! from clmatmul.core.dtypes import encoder %>\
## The extensions for these types, and the functions that this render's convert() and widen() call.
## clmatmul/core/dtypes.py has their bodies.
<%def name="declare(dtypes)">
<%
    decoders = dict.fromkeys((source, width) for source, _, width in conversions if source.encoding)
    encoders = dict.fromkeys(
        ((target if source.is_integer else source).widened, target, width)
        for source, target, width in conversions if target.encoding
    )
%>\
% for extension in sorted({each.widened.extension for each in dtypes} - {""}):
#pragma OPENCL EXTENSION ${extension} : enable
% endfor
#define INLINE static inline __attribute__((always_inline))
% for dtype, width in decoders:
<% n = vector_of("", width) %>
// Each ${dtype} is held as its bits, and is converted for arithmetic.
INLINE ${stored(dtype.widened, width)} from_${dtype.c_name}${n}(${stored(dtype, width)} bits) {
    ${dtype.encoding.decode.format(n=n)}
}
% endfor
% for source, dtype, width in encoders:

INLINE ${stored(dtype, width)} ${encoder(source, dtype, width)}(${stored(source, width)} value) {
    ${dtype.encoding.encode.format(n=vector_of("", width))}
}
% endfor
</%def>

## Element `index` of an array that may be real or complex, as a vector of two `part`s.
<%def name="read_complex(dtype, part, array, index)">\
% if dtype.is_complex:
${convert(dtype.real, part, 2, f"vload2(0, {array} + 2 * {index})")}\
% else:
(${stored(part, 2)})(${convert(dtype, part, 1, f"{array}[{index}]")}, (${stored(part)})0)\
% endif
</%def>
