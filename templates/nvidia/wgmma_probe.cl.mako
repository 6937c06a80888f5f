## Hopper's wgmma at its largest shape, 64x256, with both operands in local memory and all ones.
## Two warpgroups of four waves take turns on the matrix cores.
<%inherit file="/probes/base.cl.mako"/>\
#define SHARED(pointer) ((uint)(size_t)(pointer))
#define TILE_N ${tile_n}
#define STRIP_SUMS (2 * TILE_N)
#define A_BYTES (64 * 128)
#define WORDS ((A_BYTES + 4 * TILE_N * 128 + 1024) / 4)

#define RUN ${run}  // rounds, after which the sums start again from zero, while they are still exact

typedef ${stored(precision.sums)} real;

<%include file="/nvidia/lib/wgmma.cl.mako" args="opcode=opcode, count=2 * tile_n"/>

${self.signature("global const uint *ones")} {
    local uint memory[WORDS] __attribute__((aligned(128)));
    // To the compiler nothing reads this memory, so only volatile keeps the writes.
    for (uint i = get_local_id(0); i < WORDS; i += WORK_ITEMS) ((volatile local uint *)memory)[i] = *ones;
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    barrier(CLK_LOCAL_MEM_FENCE);
    local const uchar *first = (local const uchar *)memory + -SHARED(memory) % SWIZZLE_BYTES;
    const ulong a = descriptor(first, UNIT), b = descriptor(first + A_BYTES, UNIT);

    real sum[STRIP_SUMS] = {0};
    uint total = 0;
${self.each_round()} {
        begin_multiplies();
        #pragma unroll
        for (int step = 0; step < 4; step++) wgmma(sum, a + 2 * step, b + 2 * step, round % RUN + step);
        commit_multiplies();
        total++;
    }
    wait_for_multiplies(sum);

    #pragma unroll
    for (int i = 0; i < STRIP_SUMS; i++) total += convert_uint(sum[i]);
${self.leave("total", 1)}
}
