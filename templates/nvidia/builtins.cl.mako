## The built-in functions that NVIDIA's driver supplies, for a compile by clang without that driver.
## Only those that multiply kernels use. A call to any other stays a call, and is reported.
<%
    INTEGERS = "char", "uchar", "short", "ushort", "int", "uint", "long", "ulong"
    FLOATS = "float", "double"
    WIDTHS = 2, 4, 8, 16
    SPACES = "global", "local", "private"
    REGISTERS = dict(local_id="tid", group_id="ctaid", local_size="ntid", num_groups="nctaid")
%>
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define asm __asm__
#define BUILTIN static inline __attribute__((overloadable, always_inline, nodebug))

% for name, register in REGISTERS.items():
<% x, y, z = (f"__nvvm_read_ptx_sreg_{register}_{axis}()" for axis in "xyz") %>
BUILTIN size_t get_${name}(uint axis) { return axis == 0 ? ${x} : axis == 1 ? ${y} : ${z}; }
% endfor
BUILTIN size_t get_global_id(uint axis) { return get_group_id(axis) * get_local_size(axis) + get_local_id(axis); }
BUILTIN size_t get_global_size(uint axis) { return get_num_groups(axis) * get_local_size(axis); }
BUILTIN void barrier(uint flags) { __syncthreads(); }
BUILTIN void work_group_barrier(uint flags) { __syncthreads(); }
BUILTIN size_t get_global_offset(uint axis) { return 0; }
BUILTIN void wait_group_events(int count, event_t *events) { __syncthreads(); }
BUILTIN void mem_fence(uint flags) { __nvvm_membar_cta(); }

% for n in "", *WIDTHS:
  % for scalar in INTEGERS + FLOATS:
<% T = f"{scalar}{n}" %>
BUILTIN ${T} min(${T} x, ${T} y) { return __builtin_elementwise_min(x, y); }
BUILTIN ${T} max(${T} x, ${T} y) { return __builtin_elementwise_max(x, y); }
BUILTIN ${T} clamp(${T} x, ${T} low, ${T} high) { return min(max(x, low), high); }
    % for source in *INTEGERS, *FLOATS, "half":
BUILTIN ${T} convert_${T}(${source}${n} x) { return ${f"__builtin_convertvector(x, {T})" if n else "x"}; }
    % endfor
    % for space in SPACES if n else ():
BUILTIN ${T} vload${n}(size_t i, const ${space} ${scalar} *from) {
      % if joins_unaligned and space == "global":
    return ((const global ${T} *)from)[i];
      % else:
    return (${T})(${", ".join(f"from[i * {n} + {j}]" for j in range(n))});
      % endif
}
BUILTIN void vstore${n}(${T} x, size_t i, ${space} ${scalar} *to) {
      % if joins_unaligned and space == "global":
    ((global ${T} *)to)[i] = x;
      % else:
    ${" ".join(f"to[i * {n} + {j}] = x.s{j:x};" for j in range(n))}
      % endif
}
    % endfor
  % endfor
  % for T in (f"{scalar}{n}" for scalar in FLOATS):
BUILTIN event_t async_work_group_copy(local ${T} *to, const global ${T} *from, size_t count, event_t event) {
    const size_t width = get_local_size(0), items = width * get_local_size(1);
    for (size_t i = get_local_id(1) * width + get_local_id(0); i < count; i += items) to[i] = from[i];
    return event;
}
BUILTIN ${T} fma(${T} x, ${T} y, ${T} z) { return __builtin_elementwise_fma(x, y, z); }
BUILTIN ${T} mad(${T} x, ${T} y, ${T} z) { return fma(x, y, z); }
BUILTIN ${T} fmin(${T} x, ${T} y) { return min(x, y); }
BUILTIN ${T} fmax(${T} x, ${T} y) { return max(x, y); }
BUILTIN ${T} fabs(${T} x) { return __builtin_elementwise_abs(x); }
    % for name in "ceil", "floor", "trunc", "sqrt":
BUILTIN ${T} ${name}(${T} x) { return __builtin_elementwise_${name}(x); }
    % endfor
BUILTIN void prefetch(const global ${T} *from, size_t count) {}
BUILTIN __typeof__((${T})0 != 0) isnan(${T} x) { return x != x; }
    % if n in (2, 4):
BUILTIN ${T[:-1]} dot(${T} x, ${T} y) { return ${" + ".join(f"x.s{j} * y.s{j}" for j in range(n))}; }
    % endif
  % endfor
  % for space in SPACES:
    % for aligned in ("", "a") if n else ("",):
BUILTIN float${n} vload${aligned}_half${n}(size_t i, const ${space} half *from) {
    return convert_float${n}(((const ${space} half${n} *)from)[i]);
}
BUILTIN void vstore${aligned}_half${n}(float${n} x, size_t i, ${space} half *to) {
    ((${space} half${n} *)to)[i] = ${f"__builtin_convertvector(x, half{n})" if n else "x"};
}
    % endfor
  % endfor
% endfor
% for T, wide in ("int", "long"), ("uint", "ulong"):
BUILTIN ${T} mul24(${T} x, ${T} y) { return x * y; }
BUILTIN ${T} mad24(${T} x, ${T} y, ${T} z) { return x * y + z; }
BUILTIN ${T} mul_hi(${T} x, ${T} y) { return (${wide})x * y >> 32; }
% endfor

// An image is taken for a handle, and a sampler is left out, since neither changes the registers.
#define image2d_t ulong
#define image1d_buffer_t ulong
#define sampler_t uint
#define read_only
#define __read_only
#define write_only
#define __write_only
% for suffix, T, ptx, kept in ("f", "float4", "f32", "f"), ("ui", "uint4", "u32", "r"), ("i", "int4", "s32", "r"):
<% texel = ", ".join(f'"={kept}"(texel.{each})' for each in "xyzw") %>
BUILTIN ${T} read_image${suffix}(ulong image, int2 at) {
    ${T} texel;
    asm("tex.2d.v4.${ptx}.s32 {%0, %1, %2, %3}, [%4, {%5, %6}];" : ${texel} : "l"(image), "r"(at.x), "r"(at.y));
    return texel;
}
BUILTIN ${T} read_image${suffix}(ulong image, int at) {
    ${T} texel;
    asm("tex.1d.v4.${ptx}.s32 {%0, %1, %2, %3}, [%4, {%5}];" : ${texel} : "l"(image), "r"(at));
    return texel;
}
BUILTIN ${T} read_image${suffix}(ulong image, uint sampler, int2 at) { return read_image${suffix}(image, at); }
BUILTIN void write_image${suffix}(ulong image, int2 at, ${T} texel) {
    const uint4 bits = as_uint4(texel);
    asm volatile("sust.p.2d.v4.b32.trap [%0, {%1, %2}], {%3, %4, %5, %6};" :: "l"(image), "r"(at.x), "r"(at.y),
                 "r"(bits.x), "r"(bits.y), "r"(bits.z), "r"(bits.w));
}
% endfor
#undef BUILTIN
