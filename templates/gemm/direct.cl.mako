## The loop of the strategies that load each fragment themselves, with no sharing but the caches'.
## A strategy adds `locate`, which finds a work-item's first element, and `read`, one vector.
## It may add `foresee`, which tells the caches what is coming.
##
## Loads run PREFETCH steps ahead of the multiplies, through a short queue of registers. Moving the
## queue along costs nothing when UNROLL is a multiple of its length, PREFETCH + 1.
<%inherit file="blocked.cl.mako"/>\
#define UNROLL ${unroll}
#define PREFETCH ${prefetch}

${next.body()}

<%def name="load(slot, k)">\
% for side in strategy.sides:
<% X = side.axis.upper() %>\
    #pragma unroll
    for (int i = 0; i < TILE_${X} / VECTOR_${X}; i++)
        queue[${slot}].${side.operand}[i] = ${convert(dtype, dtype.sum, side.vector, capture(self.read, side, k))};
% endfor
</%def>

<%def name="foresee(k)"></%def>\
<%def name="advance()">\
    multiply(sum, &queue[0]);
    #pragma unroll
    for (int slot = 0; slot < PREFETCH; slot++) queue[slot] = queue[slot + 1];\
</%def>

<%def name="accumulate()">\
    // The operands are padded to whole panels, so a wave is either safe or not needed.
    if (block.row + panel_m >= c_view.rows || block.col + panel_n >= c_view.cols) return;
% for side in strategy.sides:
<% x, axis = side.operand, side.axis %>\
    const long ${x}_start = start_of(${x}_view, block.matrix) + job.start * ${x}_view.row_stride
        + (block.${side.edge} + panel_${axis}) * ${x}_view.col_stride + lane_${axis};
    ${self.locate(side)}
% endfor

    Fragments queue[PREFETCH + 1];
    #pragma unroll
    for (int k = 0; k < PREFETCH; k++)
        if (k < depth) {
            ${load("k", "k")}\
        }

    int k = PREFETCH;
    for (; k + UNROLL <= depth; k += UNROLL) {
        #pragma unroll
        for (int step = 0; step < UNROLL; step++) {
${self.foresee("(k + step)")}\
            ${load("PREFETCH", "(k + step)")}\
            ${advance()}
        }
    }
    #pragma unroll 1
    for (; k < depth + PREFETCH; k++) {
        if (k < depth) {
            ${load("PREFETCH", "k")}\
        }
        ${advance()}
    }
</%def>
