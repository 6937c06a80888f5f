<%! from clmatmul.core.dtypes import encoder %>\
## What convert() needs for these types, at these vector widths. clmatmul/dtypes.py has the bodies.
<%def name="declare(dtypes, widths)">
<% dtypes = dict.fromkeys(each for dtype in dtypes for each in (dtype, dtype.widened)) %>\
% for dtype in dtypes:
  % if dtype.extension:
#pragma OPENCL EXTENSION ${dtype.extension} : enable
  % endif
% endfor
#define INLINE static inline __attribute__((always_inline))
% for dtype in (each for each in dtypes if each.encoding):
  % for width in sorted(set(widths)):
<% n = vector_of("", width) %>
// Each ${dtype} is held as its bits, and is converted for arithmetic.
INLINE ${stored(dtype.widened, width)} from_${dtype.c_name}${n}(${stored(dtype, width)} bits) {
    ${dtype.encoding.decode.format(n=n)}
}
    % for source in (each for each in dtypes if dtype.encoding.encode and each.widened is each and not each.is_integer):

INLINE ${stored(dtype, width)} ${encoder(source, dtype, width)}(${stored(source, width)} value) {
    ${dtype.encoding.encode.format(n=n)}
}
    % endfor
  % endfor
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
