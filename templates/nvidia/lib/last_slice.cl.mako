## How a kernel whose work-groups each take one job adds up a split K without another launch.
<%
    count, width = tile_m * tile_n, 16 // precision.sums.size
    piece = stored(precision.sums, width)
%>\
#define PIECES ${count // width}  // of 16 bytes, in a work-item's sums
#define SLICES_AT_ONCE ${max(2, 16 * width // count)}  // loads, to wait for memory once

// Returns the old count. The fences order memory for all compute units, which OpenCL C cannot.
INLINE uint count_arrival(global uint *counter) {
    uint count;
    asm volatile("membar.gl; atom.global.add.u32 %0, [%1], 1; membar.gl;"
        : "=r"(count) : "l"(counter) : "memory");
    return count;
}

// Leaves a slice's sums in `parts`. The block's last work-group to do so gets true, and in `sums` the
// total of all slices, always added in the same order. Nobody waits for anybody.
INLINE bool add_slices(real *sums, global real *parts, int part, int slices, global uint *counters,
                       local int *is_last) {
    global ${piece} *pieces = (global ${piece} *)parts + part / slices * slices * PIECES * WORK_ITEMS
        + get_local_id(0);
    #pragma unroll
    for (int i = 0; i < PIECES; i++)
        pieces[(part % slices * PIECES + i) * WORK_ITEMS] =
            (${piece})(${", ".join(f"sums[{width} * i{plus(j)}]" for j in range(width))});
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        *is_last = count_arrival(counters + part / slices) == slices - 1;
        if (*is_last) counters[part / slices] = 0;  // for the next launch
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (!*is_last) return false;

    #pragma unroll
    for (int i = 0; i < ${width} * PIECES; i++) sums[i] = 0;
    #pragma unroll 1
    for (int first = 0; first < slices; first += SLICES_AT_ONCE) {
        ${piece} terms[SLICES_AT_ONCE][PIECES] = {{0}};
        #pragma unroll
        for (int slice = 0; slice < SLICES_AT_ONCE; slice++)
            #pragma unroll
            for (int i = 0; i < PIECES; i++)
                if (first + slice < slices)
                    terms[slice][i] = pieces[((first + slice) * PIECES + i) * WORK_ITEMS];
        #pragma unroll
        for (int i = 0; i < PIECES; i++) {
            #pragma unroll
            for (int slice = 0; slice < SLICES_AT_ONCE; slice++)
                if (slice > 0) terms[0][i] += terms[slice][i];  // apart from `sums`, to round less
% for j in range(width):
            sums[${width} * i${plus(j)}] += terms[0][i].s${j};
% endfor
        }
    }
    return true;
}
