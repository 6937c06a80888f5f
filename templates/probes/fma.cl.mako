## Independent chains of FMAs, enough to hide their latency. One factor is the same for all
## work-items, so an FMA reads only two registers and the register banks keep up.
<%inherit file="base.cl.mako"/>\
% if dtype.extension:
#pragma OPENCL EXTENSION ${dtype.extension} : enable
% endif
#define CHAINS ${chains}
#define STEPS ${steps}
#define UNROLL ${unroll}

typedef ${vector_of(dtype.c_name, width)} reals;

${self.signature(f"global const reals *seeds, const {dtype.c_name} scale")} {
    reals sum[CHAINS], step[STEPS];
    seeds += get_local_id(0);
    #pragma unroll
    for (int i = 0; i < CHAINS; i++) sum[i] = seeds[i * WORK_ITEMS];
    #pragma unroll
    for (int i = 0; i < STEPS; i++) step[i] = seeds[(CHAINS + i) * WORK_ITEMS];

${self.each_round()} {
        #pragma unroll
        for (int i = 0; i < UNROLL * CHAINS; i++)
% if dtype.is_integer:
            // The sum is the factor, since a compiler would work out a constant product only once.
            sum[i % CHAINS] = ${"mul24(sum[i % CHAINS], scale)" if in_24_bits else "sum[i % CHAINS] * scale"} + step[i % STEPS];
% else:
            sum[i % CHAINS] = fma((reals)scale, step[i % STEPS], sum[i % CHAINS]);
% endif
    }

    ${vector_of("uint", width)} total = 0;
    #pragma unroll
    for (int i = 0; i < CHAINS; i++) total += convert_${vector_of("uint", width)}(sum[i]);
${self.leave("total", width)}
}
