// Adds up the parts of the blocks whose K was split, always in the same order, and writes them to C.
<%namespace name="types" file="../lib/types.cl.mako"/>\
<%namespace name="gate" file="../lib/gate.cl.mako"/>\
${types.declare([real, c_dtype])}
<%include file="../lib/view.cl.mako"/>
<%include file="../lib/count.cl.mako"/>

#define BLOCK_M ${block_m}
#define BLOCK_N ${block_n}
#define BAND ${band}
#define WIDTH ${width}
#define AT_ONCE 8
typedef ${stored(real)} real;
typedef ${stored(real, width)} vector;
typedef ${stored(c_dtype)} result;

<%include file="../lib/epilogue.cl.mako" args="real=real, c_dtype=c_dtype"/>

kernel __attribute__((reqd_work_group_size(${work_items}, 1, 1)))
void gather(global const vector *restrict parts, const View parts_view,
            global result *restrict c, const View c_view, const real alpha, const real beta${gate.parameters()}) {
${gate.check()}\
    const uint slices = parts_view.batch[0], split_blocks = parts_view.batch[1];
    const uint vectors = BLOCK_M * BLOCK_N / WIDTH;
    const uint which = (uint)get_global_id(0) / vectors, place = (uint)get_global_id(0) % vectors;
    if (which >= split_blocks) return;
    const uint index = count_blocks(c_view, BLOCK_M, BLOCK_N) - split_blocks + which;
    const Block block = block_at(index, c_view, BLOCK_M, BLOCK_N, BAND);
    const int row = block.row + place * WIDTH / BLOCK_N, col = block.col + place * WIDTH % BLOCK_N;
    if (row >= c_view.rows || col >= c_view.cols) return;

    parts += which * slices * vectors + place;
    vector sum = 0;
    for (uint slice = 0; slice < slices; slice += AT_ONCE) {
        vector terms[AT_ONCE];  // loaded together, to wait for memory once
        #pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            terms[i] = slice + i < slices ? parts[(slice + i) * vectors] : (vector)0;
        #pragma unroll
        for (int i = 1; i < AT_ONCE; i++) terms[0] += terms[i];  // apart from `sum`, to round less
        sum += terms[0];
    }

    c += start_of(c_view, block.matrix) + row * c_view.row_stride + col * c_view.col_stride;
    #pragma unroll
    for (int j = 0; j < WIDTH; j++, c += c_view.col_stride) {
        if (col + j >= c_view.cols) return;
        write_element(c, ((real *)&sum)[j], alpha, beta);
    }
}
