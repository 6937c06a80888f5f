<%inherit file="base.cl.mako"/>\
<%namespace name="gate" file="../lib/gate.cl.mako"/>\
<%block name="about">\
// For a CPU. Each element of a small block is a dot product, with a vector of sums along K.
//
//     row of A    | 0 1 2 3 | 4 5 6 7 | ... |
//     column of B | 0 1 2 3 | 4 5 6 7 | ... | --> a sum for each lane --> added up --> C
//
// Both are read from start to end, at any address, which is what a CPU's caches do best.
</%block>
#define VECTOR ${vector}
#define UNROLL ${unroll}  // vectors with sums of their own, so that no multiply waits for the last
#define STEP (VECTOR * UNROLL)
#define RUN (32 * STEP)  // a sum that has grown large rounds away most of each new term
typedef ${stored(precision.sums, vector)} vector;

<%include file="../lib/jobs.cl.mako"/>

${self.signature()} {
${gate.check()}\
    const Job job = JOB_AT(get_group_id(0));
    const Block block = job.block;

    // Columns past an edge repeat the last one: what they add up to is never written.
    global const stored *a_at[BLOCK_M], *b_at[BLOCK_N];
% for side in strategy.sides:
<% a, A, M = side.letters %>\
    #pragma unroll
    for (int i = 0; i < BLOCK_${M}; i++)
        ${a}_at[i] = ${a} + start_of(${a}_view, block.matrix) + job.start + min(block.${side.edge} + i, ${a}_view.cols - 1) * ${a}_view.col_stride;
% endfor

    vector totals[BLOCK_M][BLOCK_N] = {{0}};
    const int whole = job.depth / STEP * STEP;
    for (int k = 0; k < whole;) {
        vector sums[UNROLL][BLOCK_M][BLOCK_N] = {{{0}}};
        for (const int end = k + min(RUN, whole - k); k < end; k += STEP)
            #pragma unroll
            for (int u = 0; u < UNROLL; u++)
                #pragma unroll
                for (int i = 0; i < BLOCK_M; i++)
                    #pragma unroll
                    for (int j = 0; j < BLOCK_N; j++)
                        sums[u][i][j] = fma(${widen(f"vload{vector}(u, a_at[i] + k)", vector)}, ${widen(f"vload{vector}(u, b_at[j] + k)", vector)}, sums[u][i][j]);
        #pragma unroll
        for (int i = 0; i < BLOCK_M; i++)
            #pragma unroll
            for (int j = 0; j < BLOCK_N; j++) {
                vector run = 0;
                #pragma unroll
                for (int u = 0; u < UNROLL; u++) run += sums[u][i][j];
                totals[i][j] += run;
            }
    }

    c += start_of(c_view, block.matrix) + block.row * c_view.row_stride + block.col * c_view.col_stride;
    for (int i = 0; i < min(BLOCK_M, c_view.rows - block.row); i++)
        for (int j = 0; j < min(BLOCK_N, c_view.cols - block.col); j++) {
            real sum = 0;
            for (int k = whole; k < job.depth; k++) sum = fma(${widen("a_at[i][k]")}, ${widen("b_at[j][k]")}, sum);
            for (int lane = 0; lane < VECTOR; lane++) sum += ((real *)&totals[i][j])[lane];
% if splits:
            if (job.part >= 0) parts[(job.part * BLOCK_M + i) * BLOCK_N + j] = sum;
            if (job.part < 0)
% endif
            write_element(c + i * c_view.row_stride + j * c_view.col_stride, sum, alpha, beta);
        }
}
