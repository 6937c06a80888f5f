## Where compilers want different C for the same work. A vendor's hooks.cl.mako may replace each.

## Adds row i of the fragments' outer product to the tile.
<%def name="multiply_row()">\
% if strategy.device.kind == "cpu":
${in_vectors()}\
% else:
        for (int step = 0; step < TILE_N; step++) {
            // Rows snake back and forth, so that every multiply shares a register with the last.
            const int j = i % 2 ? TILE_N - 1 - step : step;
            ELEMENT(sum[i], j) = fma(ELEMENT(f->a, i), ELEMENT(f->b, j), ELEMENT(sum[i], j));
        }
% endif
</%def>

<%def name="in_vectors()">\
        for (int j = 0; j < TILE_N / VECTOR_N; j++)
            sum[i][j] = fma((vector)ELEMENT(f->a, i), f->b[j], sum[i][j]);
</%def>

<%def name="after_multiply()"></%def>

## The address in one of two buffers of local memory.
<%def name="two_buffers()">\
#define PLACE(slabs, buffer, k, x) (&slabs[buffer][k][x])
#define SWAP_BUFFERS() (b_buffer = a_buffer ^= 1)
</%def>
