## What AMD's compiler needs in place of lib/hooks.cl.mako's.
<%inherit file="/lib/hooks.cl.mako"/>

<%def name="multiply_row()">\
% if precision.sums.is_integer:
        for (int j = 0; j < TILE_N; j++) {
            // AMD multiplies 24 bits four times as fast as 32.
            ELEMENT(sum[i], j) += (uint)mul24((int)ELEMENT(f->a, i), (int)ELEMENT(f->b, j));
            #ifdef __AMDGCN__
            __asm("" : "+v"(ELEMENT(sum[i], j)));  // or clang reorders the additions, and spills
            #endif
        }
% else:
${parent.in_vectors()}\
% endif
</%def>

<%def name="after_multiply()">\
    // Left alone, clang moves a whole slab's reads ahead of the multiplies and runs out of registers.
    #if defined(__AMDGCN__) && __clang_major__ >= 15
    __builtin_amdgcn_sched_barrier(0);
    #endif
</%def>

## The same address, in the form from which it builds a shorter loop.
<%def name="two_buffers()">\
#define PLACE(slabs, buffer, k, x) ((local real *)((local char *)&slabs[0][k][x] + (buffer)))
#define SWAP_BUFFERS() (a_buffer ^= sizeof a_slabs[0], b_buffer ^= sizeof b_slabs[0])  // in bytes
</%def>
