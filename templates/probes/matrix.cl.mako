## Matrix instructions whose operands stay in registers: NVIDIA's mma.sync, AMD's MFMA and WMMA.
## The operands are all ones, so the answer is the same whichever lane holds which element.
<%inherit file="base.cl.mako"/>\
% if precision.sums.extension:
#pragma OPENCL EXTENSION ${precision.sums.extension} : enable
% elif instruction.operand.startswith("half"):
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
% endif
#define CHAINS ${chains}
#define UNROLL ${unroll}

typedef ${instruction.operand} operand;
typedef ${vector_of(precision.sums.c_name, width)} reals;

INLINE reals multiply_add(operand a, operand b, reals sum) {
% if instruction.name.startswith("mma"):
<% word, real = ("d", "d") if precision.is_double else ("r", "r" if precision.sums.is_integer else "f") %>\
    ${precision.sums.c_name} ${", ".join(f"s{i} = sum.s{i}" for i in range(width))};
  % if width == 2:
    asm volatile("${instruction.name} {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+d"(s0), "+d"(s1) : "d"(a), "d"(b));
  % else:
    asm volatile("${instruction.name} {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+${real}"(s0), "+${real}"(s1), "+${real}"(s2), "+${real}"(s3)
        : "${word}"(a.x), "${word}"(a.y), "${word}"(a.z), "${word}"(a.w), "${word}"(b.x), "${word}"(b.y));
  % endif
    return (reals)(${", ".join(f"s{i}" for i in range(width))});
% else:
    return ${instruction.builtin.call("a", "b", "sum")};
% endif
}

${self.signature("global const operand *ones, global const reals *seeds")} {
    const uint item = get_local_id(0);
    const operand a = ones[item], b = ones[WORK_ITEMS + item];
    // The chains start apart, or a compiler could run just one of them.
    reals sum[CHAINS];
    #pragma unroll
    for (int i = 0; i < CHAINS; i++) sum[i] = seeds[i * WORK_ITEMS + item];

${self.each_round()} {
        #pragma unroll
        for (int i = 0; i < UNROLL * CHAINS; i++) sum[i % CHAINS] = multiply_add(a, b, sum[i % CHAINS]);
% if taken_back:
        // These sums have few bits, and must stay small to stay exact.
        #pragma unroll
        for (int i = 0; i < CHAINS; i++) sum[i] -= ${taken_back}.0f;
% endif
    }

    uint${width} total = 0;
    #pragma unroll
    for (int i = 0; i < CHAINS; i++) total += convert_uint${width}(sum[i]);
${self.leave("total", width)}
}
