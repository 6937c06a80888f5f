#define INLINE static inline __attribute__((always_inline))

INLINE float from_half(ushort bits) {
    return vload_half(0, (const half *)&bits);
}

INLINE ushort to_half(float value) {
    ushort bits;
    vstore_half(value, 0, (half *)&bits);
    return bits;
}

// A stack of matrices in a buffer. Offsets and strides count elements.
typedef struct {
    long offset, row_stride, col_stride, batch_stride[4];
    int rows, cols, batch[4];
} View;

INLINE long start_of(const View view, uint matrix) {
    long start = view.offset;
    #pragma unroll
    for (int axis = 0; axis < 4; axis++)
        if (matrix > 0) {
            start += (long)(matrix % view.batch[axis]) * view.batch_stride[axis];
            matrix /= view.batch[axis];
        }
    return start;
}

// The block of a stack that one work-group takes.
typedef struct {
    uint matrix;
    int row, col;
} Block;

INLINE uint count_blocks(const View view, uint height, uint width) {
    uint count = (view.rows + height - 1) / height * ((view.cols + width - 1) / width);
    #pragma unroll
    for (int axis = 0; axis < 4; axis++) count *= view.batch[axis];
    return count;
}

// Blocks are dealt down bands of `band` block rows, so that those running together share
// operands in the cache.
INLINE Block block_at(uint index, const View view, uint height, uint width, uint band) {
    const uint down = (view.rows + height - 1) / height, across = (view.cols + width - 1) / width;
    const uint inside = index % (down * across), top = inside / (band * across) * band;
    const uint place = inside - top * across, tall = min(band, down - top);
    const Block block = {index / (down * across), (top + place % tall) * height, place / tall * width};
    return block;
}

typedef ushort stored;
typedef ushort result;
typedef float real;

#define BLOCK_M 128
#define BLOCK_N 256
#define WORK_ITEMS 288

// With beta 0, C is not read: it may hold NaN.
INLINE void write_element(global result *c, real sum, real alpha, real beta) {
    real value = alpha * sum;
    if (beta != 0) value = fma(beta, from_half(*c), value);
    *c = to_half(value);
}

#define TILE_M 2
#define TILE_N 64
#define WAVE_M (8 * TILE_M)
#define WAVE_N (4 * TILE_N)
#define LINE 64
#define BLOCK_K LINE
#define STAGES 4
#define A_BYTES (BLOCK_M * 128)
#define STAGE_BYTES ((BLOCK_M + BLOCK_N) * 128)
#define PATCH_PITCH 40

typedef struct {
    Block block;
    int start, depth;  // its rows of a and b
} Job;

#define JOBS count_blocks(c_view, BLOCK_M, BLOCK_N)
#define JOB_AT(index) {block_at(index, c_view, BLOCK_M, BLOCK_N, 16), 0, b_view.rows}

#define SHARED(pointer) ((uint)(size_t)(pointer))

// A barrier for one wave, which also orders its accesses to local memory.
INLINE void sync_wave(void) {
    asm volatile("bar.warp.sync 0xffffffff;" ::: "memory");
}

// Writes a strip, 32 columns at a time. It goes through a patch of local memory so that
// neighbouring lanes write neighbouring elements, however C is aligned.
INLINE void write_strip(global result *c, const View view, int row, int col, const real sum[2 * TILE_N],
    local real *patch, real alpha, real beta) {
    const uint lane = get_local_id(0) % 32;
    const int rows = view.rows - row;
    c += row * view.row_stride + (col + (int)lane) * view.col_stride;
    #pragma unroll
    for (int part = 0; part < WAVE_N / 32; part++, c += 32 * view.col_stride) {
        #pragma unroll
        for (int i = 0; i < 16; i += 2) {
            local real *pair = patch + (lane / 4 + i % 4 * 4) * PATCH_PITCH + i / 4 * 8 + lane % 4 * 2;
            *(local float2 *)pair = (float2)(sum[16 * part + i], sum[16 * part + i + 1]);
        }
        sync_wave();
        if (col + 32 * part + (int)lane < view.cols) {
            #pragma unroll 1
            for (int top = 0; top < 16; top += 8) {
                global result *line = c + top * view.row_stride;
                // All reads of C come before any write, so that they overlap.
                real old[8] = {0};
                if (beta != 0) {
                    #pragma unroll
                    for (int i = 0; i < 8; i++)
                        if (top + i < rows) old[i] = from_half(line[i * view.row_stride]);
                }
                #pragma unroll
                for (int i = 0; i < 8; i++) {
                    const real value = fma(beta, old[i], alpha * patch[(top + i) * PATCH_PITCH + lane]);
                    if (top + i < rows) line[i * view.row_stride] = to_half(value);
                }
            }
        }
        sync_wave();
    }
}

#define MULTIPLYING_WAVES (WORK_ITEMS / 32 - 1)
#define RESULT_LINE (128 / (int)sizeof(result))
#define BOX_BYTES (16 * 128)
#define BOXES_IN_STRIP (WAVE_N / RESULT_LINE)
#define BOXES_KEPT 2
#define PATCH_BYTES 4096
#define PATIENCE (1 << 22)

INLINE void init_barrier(local ulong *gate, uint arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" :: "r"(SHARED(gate)), "r"(arrivals)
        : "memory");
}

INLINE void arrive(local ulong *gate) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" :: "r"(SHARED(gate)) : "memory");
}

INLINE void arrive_expecting(local ulong *gate, uint bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" :: "r"(SHARED(gate)),
        "r"(bytes) : "memory");
}

// Whether the phase with this parity is over. It may sleep for a moment first.
INLINE bool phase_is_over(local ulong *gate, uint parity) {
    uint over;
    asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, "
        "0, p;}" : "=r"(over) : "r"(SHARED(gate)), "r"(parity) : "memory");
    return over;
}

// Fills a zeroed map in local memory: `lines` lines of `length` elements, `pitch` bytes apart, in
// swizzled boxes. A third axis, in steps of 16 bytes, reaches the other matrices of a stack.
INLINE void draft_map(local uint *draft, global const void *base, uint length, uint lines, ulong pitch,
    uint box_length, uint box_lines, bool is_result) {
    asm volatile("//@ tensormap.replace.tile.global_address.shared::cta.b1024.b64 [%0], %1;"
        :: "r"(SHARED(draft)), "l"(base) : "memory");
    asm volatile("//@ tensormap.replace.tile.rank.shared::cta.b1024.b32 [%0], %1;"
        :: "r"(SHARED(draft)), "n"(2) : "memory");
    asm volatile("//@ tensormap.replace.tile.global_dim.shared::cta.b1024.b32 [%0], 0, %1;"
        :: "r"(SHARED(draft)), "r"(length) : "memory");
    asm volatile("//@ tensormap.replace.tile.box_dim.shared::cta.b1024.b32 [%0], 0, %1;"
        :: "r"(SHARED(draft)), "r"(box_length) : "memory");
    asm volatile("//@ tensormap.replace.tile.element_stride.shared::cta.b1024.b32 [%0], 0, %1;"
        :: "r"(SHARED(draft)), "n"(1) : "memory");
    asm volatile("//@ tensormap.replace.tile.global_dim.shared::cta.b1024.b32 [%0], 1, %1;"
        :: "r"(SHARED(draft)), "r"(lines) : "memory");
    asm volatile("//@ tensormap.replace.tile.box_dim.shared::cta.b1024.b32 [%0], 1, %1;"
        :: "r"(SHARED(draft)), "r"(box_lines) : "memory");
    asm volatile("//@ tensormap.replace.tile.element_stride.shared::cta.b1024.b32 [%0], 1, %1;"
        :: "r"(SHARED(draft)), "n"(1) : "memory");
    asm volatile("//@ tensormap.replace.tile.global_dim.shared::cta.b1024.b32 [%0], 2, %1;"
        :: "r"(SHARED(draft)), "n"(2147483647) : "memory");
    asm volatile("//@ tensormap.replace.tile.box_dim.shared::cta.b1024.b32 [%0], 2, %1;"
        :: "r"(SHARED(draft)), "n"(1) : "memory");
    asm volatile("//@ tensormap.replace.tile.element_stride.shared::cta.b1024.b32 [%0], 2, %1;"
        :: "r"(SHARED(draft)), "n"(1) : "memory");
    asm volatile("//@ tensormap.replace.tile.global_stride.shared::cta.b1024.b64 [%0], 0, %1;"
        :: "r"(SHARED(draft)), "l"(pitch) : "memory");
    asm volatile("//@ tensormap.replace.tile.global_stride.shared::cta.b1024.b64 [%0], 1, %1;"
        :: "r"(SHARED(draft)), "l"(16ul) : "memory");
    asm volatile("//@ tensormap.replace.tile.swizzle_mode.shared::cta.b1024.b32 [%0], %1;"
        :: "r"(SHARED(draft)), "n"(3) : "memory");
    if (is_result) asm volatile("//@ tensormap.replace.tile.elemtype.shared::cta.b1024.b32 [%0], %1;"
        :: "r"(SHARED(draft)), "n"(6) : "memory");
    else asm volatile("//@ tensormap.replace.tile.elemtype.shared::cta.b1024.b32 [%0], %1;"
        :: "r"(SHARED(draft)), "n"(6) : "memory");
}

// The whole wave copies a finished map to global memory, where the engine reads it.
INLINE void publish_map(global uchar *map, local const uint *draft) {
    asm volatile("//@ "
        "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], "
        "[%1], 128;" :: "l"(map), "r"(SHARED(draft)) : "memory");
}

INLINE void acquire_map(global const uchar *map) {
    asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" :: "l"(map) : "memory");
}

// Shows this work-item's writes to local memory to the engine.
INLINE void fence_for_engine(void) {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// What lies outside the matrix arrives as zeros.
INLINE void load_box(local uchar *to, global const uchar *map, int along, int line, int matrix,
    local ulong *gate) {
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], "
        "[%1, {%2, %3, %4}], [%5];"
        :: "r"(SHARED(to)), "l"(map), "r"(along), "r"(line), "r"(matrix), "r"(SHARED(gate)) : "memory");
}

// What lies outside the matrix is left out.
INLINE void store_box(local const uchar *from, global const uchar *map, int along, int line,
    int matrix) {
    asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%1, {%2, %3, %4}], [%0];"
        :: "r"(SHARED(from)), "l"(map), "r"(along), "r"(line), "r"(matrix) : "memory");
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

// Only until the engine has read local memory.
INLINE void wait_for_oldest_store(void) {
    asm volatile("cp.async.bulk.wait_group.read %0;" :: "n"(BOXES_KEPT - 1) : "memory");
}

// Only until the engine has read local memory.
INLINE void wait_for_all_stores(void) {
    asm volatile("cp.async.bulk.wait_group.read %0;" :: "n"(0) : "memory");
}

// Lane 0's value. The compiler then knows that a branch on it is uniform, and pipelines wgmma.
INLINE uint from_first_lane(uint value) {
    asm volatile("shfl.sync.idx.b32 %0, %0, 0, 31, 0xffffffff;" : "+r"(value));
    return value;
}

INLINE void begin_multiplies(void) {
    asm volatile("//@ wgmma.fence.sync.aligned;" ::: "memory");
}

// Starts sum = a * b, or sum += a * b, on 64 rows and 32 bytes of K. a and b are descriptors.
INLINE void wgmma(real sum[2 * TILE_N], ulong a, ulong b, uint accumulate) {
    asm volatile("//@ {.reg .pred p; setp.ne.b32 p, %130, 0; "
        "wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16 {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, "
        "%10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, "
        "%28, %29, %30, %31, %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, "
        "%46, %47, %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, "
        "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, "
        "%82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, %98, %99, "
        "%100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, %113, %114, "
        "%115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127}, %128, %129, p, "
        "1, 1, 0, 1;}"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3]), "+f"(sum[4]), "+f"(sum[5]),
            "+f"(sum[6]), "+f"(sum[7]), "+f"(sum[8]), "+f"(sum[9]), "+f"(sum[10]), "+f"(sum[11]),
            "+f"(sum[12]), "+f"(sum[13]), "+f"(sum[14]), "+f"(sum[15]), "+f"(sum[16]), "+f"(sum[17]),
            "+f"(sum[18]), "+f"(sum[19]), "+f"(sum[20]), "+f"(sum[21]), "+f"(sum[22]), "+f"(sum[23]),
            "+f"(sum[24]), "+f"(sum[25]), "+f"(sum[26]), "+f"(sum[27]), "+f"(sum[28]), "+f"(sum[29]),
            "+f"(sum[30]), "+f"(sum[31]), "+f"(sum[32]), "+f"(sum[33]), "+f"(sum[34]), "+f"(sum[35]),
            "+f"(sum[36]), "+f"(sum[37]), "+f"(sum[38]), "+f"(sum[39]), "+f"(sum[40]), "+f"(sum[41]),
            "+f"(sum[42]), "+f"(sum[43]), "+f"(sum[44]), "+f"(sum[45]), "+f"(sum[46]), "+f"(sum[47]),
            "+f"(sum[48]), "+f"(sum[49]), "+f"(sum[50]), "+f"(sum[51]), "+f"(sum[52]), "+f"(sum[53]),
            "+f"(sum[54]), "+f"(sum[55]), "+f"(sum[56]), "+f"(sum[57]), "+f"(sum[58]), "+f"(sum[59]),
            "+f"(sum[60]), "+f"(sum[61]), "+f"(sum[62]), "+f"(sum[63]), "+f"(sum[64]), "+f"(sum[65]),
            "+f"(sum[66]), "+f"(sum[67]), "+f"(sum[68]), "+f"(sum[69]), "+f"(sum[70]), "+f"(sum[71]),
            "+f"(sum[72]), "+f"(sum[73]), "+f"(sum[74]), "+f"(sum[75]), "+f"(sum[76]), "+f"(sum[77]),
            "+f"(sum[78]), "+f"(sum[79]), "+f"(sum[80]), "+f"(sum[81]), "+f"(sum[82]), "+f"(sum[83]),
            "+f"(sum[84]), "+f"(sum[85]), "+f"(sum[86]), "+f"(sum[87]), "+f"(sum[88]), "+f"(sum[89]),
            "+f"(sum[90]), "+f"(sum[91]), "+f"(sum[92]), "+f"(sum[93]), "+f"(sum[94]), "+f"(sum[95]),
            "+f"(sum[96]), "+f"(sum[97]), "+f"(sum[98]), "+f"(sum[99]), "+f"(sum[100]), "+f"(sum[101]),
            "+f"(sum[102]), "+f"(sum[103]), "+f"(sum[104]), "+f"(sum[105]), "+f"(sum[106]),
            "+f"(sum[107]), "+f"(sum[108]), "+f"(sum[109]), "+f"(sum[110]), "+f"(sum[111]),
            "+f"(sum[112]), "+f"(sum[113]), "+f"(sum[114]), "+f"(sum[115]), "+f"(sum[116]),
            "+f"(sum[117]), "+f"(sum[118]), "+f"(sum[119]), "+f"(sum[120]), "+f"(sum[121]),
            "+f"(sum[122]), "+f"(sum[123]), "+f"(sum[124]), "+f"(sum[125]), "+f"(sum[126]),
            "+f"(sum[127])
        : "l"(a), "l"(b), "r"(accumulate));
}

// Closes a group of multiplies, and waits for the group before it.
INLINE void commit_multiplies(void) {
    asm volatile("//@ wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::: "memory");
}

INLINE void wait_for_multiplies(real sum[2 * TILE_N]) {
    asm volatile("//@ wgmma.wait_group.sync.aligned 0;" : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]),
        "+f"(sum[3]), "+f"(sum[4]), "+f"(sum[5]), "+f"(sum[6]), "+f"(sum[7]), "+f"(sum[8]),
        "+f"(sum[9]), "+f"(sum[10]), "+f"(sum[11]), "+f"(sum[12]), "+f"(sum[13]), "+f"(sum[14]),
        "+f"(sum[15]), "+f"(sum[16]), "+f"(sum[17]), "+f"(sum[18]), "+f"(sum[19]), "+f"(sum[20]),
        "+f"(sum[21]), "+f"(sum[22]), "+f"(sum[23]), "+f"(sum[24]), "+f"(sum[25]), "+f"(sum[26]),
        "+f"(sum[27]), "+f"(sum[28]), "+f"(sum[29]), "+f"(sum[30]), "+f"(sum[31]), "+f"(sum[32]),
        "+f"(sum[33]), "+f"(sum[34]), "+f"(sum[35]), "+f"(sum[36]), "+f"(sum[37]), "+f"(sum[38]),
        "+f"(sum[39]), "+f"(sum[40]), "+f"(sum[41]), "+f"(sum[42]), "+f"(sum[43]), "+f"(sum[44]),
        "+f"(sum[45]), "+f"(sum[46]), "+f"(sum[47]), "+f"(sum[48]), "+f"(sum[49]), "+f"(sum[50]),
        "+f"(sum[51]), "+f"(sum[52]), "+f"(sum[53]), "+f"(sum[54]), "+f"(sum[55]), "+f"(sum[56]),
        "+f"(sum[57]), "+f"(sum[58]), "+f"(sum[59]), "+f"(sum[60]), "+f"(sum[61]), "+f"(sum[62]),
        "+f"(sum[63]), "+f"(sum[64]), "+f"(sum[65]), "+f"(sum[66]), "+f"(sum[67]), "+f"(sum[68]),
        "+f"(sum[69]), "+f"(sum[70]), "+f"(sum[71]), "+f"(sum[72]), "+f"(sum[73]), "+f"(sum[74]),
        "+f"(sum[75]), "+f"(sum[76]), "+f"(sum[77]), "+f"(sum[78]), "+f"(sum[79]), "+f"(sum[80]),
        "+f"(sum[81]), "+f"(sum[82]), "+f"(sum[83]), "+f"(sum[84]), "+f"(sum[85]), "+f"(sum[86]),
        "+f"(sum[87]), "+f"(sum[88]), "+f"(sum[89]), "+f"(sum[90]), "+f"(sum[91]), "+f"(sum[92]),
        "+f"(sum[93]), "+f"(sum[94]), "+f"(sum[95]), "+f"(sum[96]), "+f"(sum[97]), "+f"(sum[98]),
        "+f"(sum[99]), "+f"(sum[100]), "+f"(sum[101]), "+f"(sum[102]), "+f"(sum[103]), "+f"(sum[104]),
        "+f"(sum[105]), "+f"(sum[106]), "+f"(sum[107]), "+f"(sum[108]), "+f"(sum[109]), "+f"(sum[110]),
        "+f"(sum[111]), "+f"(sum[112]), "+f"(sum[113]), "+f"(sum[114]), "+f"(sum[115]), "+f"(sum[116]),
        "+f"(sum[117]), "+f"(sum[118]), "+f"(sum[119]), "+f"(sum[120]), "+f"(sum[121]), "+f"(sum[122]),
        "+f"(sum[123]), "+f"(sum[124]), "+f"(sum[125]), "+f"(sum[126]), "+f"(sum[127]) :: "memory");
}

INLINE uint round_pair(float first, float second) {
    uint pair;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    return pair;
}

// A position in the ring of slabs.
typedef struct {
    uint stage, parity;
    bool stalled;
} Cursor;

INLINE void advance(Cursor *cursor) {
    if (++cursor->stage == STAGES) {
        cursor->stage = 0;
        cursor->parity ^= 1;
    }
}

// Gives up for good after far longer than a copy can take, so a fault never hangs the device.
INLINE void await(local ulong barriers[STAGES], Cursor *cursor) {
    if (phase_is_over(&barriers[cursor->stage], cursor->parity)) return;
    #pragma unroll 1
    for (uint tries = cursor->stalled ? PATIENCE : 0; tries < PATIENCE; tries++)
        if (phase_is_over(&barriers[cursor->stage], cursor->parity)) return;
    cursor->stalled = true;
}

// How wgmma finds an operand: its address, the bytes between boxes and between groups of eight
// lines, each in units of 16, and the 128-byte swizzle.
INLINE ulong descriptor(local const uchar *first) {
    return (SHARED(first) & 0x3ffff) / 16 | (ulong)(BLOCK_K * 128 / 16) << 16 | (ulong)(1024 / 16) << 32 | 1ul << 62;
}

// A matrix's coordinate on the third axis of its stack's map.
#define MATRIX(view, element) ((start_of(view, block.matrix) - view.offset) / (16 / (int)sizeof(element)))

// Where a wave's strip starts in the block.
#define STRIP_ROW(wave) ((wave) / 4 / (BLOCK_N / WAVE_N) * 64 + (wave) % 4 * 16)
#define STRIP_COL(wave) ((wave) / 4 % (BLOCK_N / WAVE_N) * WAVE_N)

kernel __attribute__((reqd_work_group_size(WORK_ITEMS, 1, 1)))
void gemm(global const stored *restrict a, const View a_view,
          global const stored *restrict b, const View b_view,
          global result *restrict c, const View c_view,
          global uchar *maps, const View maps_view, const real alpha, const real beta) {
    local uchar memory[STAGES * STAGE_BYTES + MULTIPLYING_WAVES * PATCH_BYTES
        + 1024] __attribute__((aligned(128)));
    local uint drafts[3][32] __attribute__((aligned(128)));
    local ulong full[STAGES], empty[STAGES];
    local uchar *slabs = memory + (-SHARED(memory) & 1023);  // the swizzle repeats every 1024 bytes
    const uint wave = from_first_lane(get_local_id(0) / 32), lane = get_local_id(0) % 32;
    const uint jobs = JOBS;
    maps += get_group_id(0) * sizeof drafts;
    global const uchar *a_map = maps, *b_map = maps + 128, *c_map = maps + 256;

    // Each work-group writes its own tensor maps, which saves a launch and any CUDA library.
    if (wave < 3) {
        drafts[wave][lane] = 0;
        sync_wave();
        if (wave == 0 && lane == 0)
            draft_map(drafts[wave], a + a_view.offset, a_view.rows, a_view.cols,
                a_view.col_stride * sizeof(stored), LINE, min(BLOCK_M, a_view.cols), false);
        if (wave == 1 && lane == 0)
            draft_map(drafts[wave], b + b_view.offset, b_view.cols, b_view.rows,
                b_view.row_stride * sizeof(stored), LINE, BLOCK_K, false);
        if (wave == 2 && lane == 0)
            draft_map(drafts[wave], c + c_view.offset, c_view.cols, c_view.rows,
                c_view.row_stride * sizeof(result), RESULT_LINE, 16, true);
        sync_wave();
        publish_map(maps + 128 * wave, drafts[wave]);
    } else if (wave == MULTIPLYING_WAVES && lane < STAGES) {
        init_barrier(&full[lane], 1);
        init_barrier(&empty[lane], MULTIPLYING_WAVES);
        fence_for_engine();
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

    if (wave == MULTIPLYING_WAVES) {
        if (lane == 0) {
            acquire_map(a_map);
            acquire_map(b_map);
            Cursor cursor = {0, 1,
                false};  // the phase before the first counts as over: all slabs are free
            for (uint index = get_group_id(0); index < jobs; index += get_num_groups(0)) {
                const Job job = JOB_AT(index);
                const Block block = job.block;
                const int a_matrix = MATRIX(a_view, stored), b_matrix = MATRIX(b_view, stored);
                for (int k = job.start; k < job.start + job.depth; k += BLOCK_K, advance(&cursor)) {
                    local uchar *slab = slabs + cursor.stage * STAGE_BYTES;
                    await(empty, &cursor);
                    if (cursor.stalled) return;
                    arrive_expecting(&full[cursor.stage], (min(BLOCK_M, a_view.cols) + BLOCK_N) * 128);
                    load_box(slab, a_map, k, block.row, a_matrix, &full[cursor.stage]);
                    #pragma unroll
                    for (int x = 0; x < BLOCK_N; x += LINE)
                        load_box(slab + A_BYTES + x * 128, b_map, block.col + x, k, b_matrix,
                            &full[cursor.stage]);
                }
                if (beta != 0) {
                    if (index == get_group_id(0)) acquire_map(c_map);
                    const int c_matrix = MATRIX(c_view, result);
                    #pragma unroll 1
                    for (int part = 0; part < BOXES_IN_STRIP; part++, advance(&cursor)) {
                        await(empty, &cursor);
                        if (cursor.stalled) return;
                        arrive_expecting(&full[cursor.stage], MULTIPLYING_WAVES * BOX_BYTES);
                        #pragma unroll 1
                        for (int each = 0; each < MULTIPLYING_WAVES; each++)
                            load_box(slabs + cursor.stage * STAGE_BYTES + each * BOX_BYTES, c_map,
                                block.col + STRIP_COL(each) + part * RESULT_LINE, block.row
                                + STRIP_ROW(each), c_matrix, &full[cursor.stage]);
                    }
                }
            }
        }
    } else {
        const uint strip_row = STRIP_ROW(wave), strip_col = STRIP_COL(wave);
        const ulong a_first = descriptor(slabs + strip_row / 64 * 64 * 128), b_first =
            descriptor(slabs + A_BYTES + strip_col * 128);
        local uchar *patch = slabs + STAGES * STAGE_BYTES + wave * PATCH_BYTES;
        real sum[2 * TILE_N] = {0};
        Cursor cursor = {0, 0, false};
        if (lane == 0) acquire_map(c_map);
        for (uint index = get_group_id(0); index < jobs; index += get_num_groups(0)) {
            const Job job = JOB_AT(index);
            const Block block = job.block;
            uint last_stage = 0;
            for (int k = 0; k < job.depth; k += BLOCK_K, advance(&cursor)) {
                const uint slab = cursor.stage * (STAGE_BYTES / 16);
                await(full, &cursor);
                begin_multiplies();
                // A step is a quarter of each line, or of the lines.
                #pragma unroll
                for (int step = 0; step < 4; step++)
                    wgmma(sum, a_first + slab + step * (32 / 16), b_first + slab
                        + step * (BLOCK_K / 4 * 128 / 16), k + step);
                commit_multiplies();
                if (k > 0 && lane == 0) arrive(&empty[last_stage]);
                last_stage = cursor.stage;
            }
            wait_for_multiplies(sum);
            if (lane == 0) arrive(&empty[last_stage]);

            const int row = block.row + strip_row, col = block.col + strip_col;
            const real scale = cursor.stalled ? NAN : alpha;  // never a plausible wrong answer
            const int c_matrix = MATRIX(c_view, result);
            if (beta == 0) {
                #pragma unroll
                for (int part = 0; part < BOXES_IN_STRIP; part++) {
                    local uchar *box = patch + part % BOXES_KEPT * BOX_BYTES;
                    if (lane == 0) wait_for_oldest_store();
                    sync_wave();
                    #pragma unroll
                    for (int i = 0; i < RESULT_LINE / 2; i += 2) {
                        const uint line = lane / 4 + i % 4 * 4, byte =
                            (i / 4 * 8 + lane % 4 * 2) * sizeof(result);
                        const uint place = line * 128 + (byte ^ lane / 4 * 16);
                        const float2 sums =
                            (float2)(sum[part * RESULT_LINE / 2 + i], sum[part * RESULT_LINE / 2 + i
                            + 1]);
                        const float2 pair = scale * sums;
                        *(local uint *)(box + place) = round_pair(pair.x, pair.y);
                    }
                    fence_for_engine();
                    sync_wave();
                    if (lane == 0) store_box(box, c_map, col + part * RESULT_LINE, row, c_matrix);
                }
            } else {
                #pragma unroll
                for (int part = 0; part < BOXES_IN_STRIP; part++) {
                    local uchar *box = patch + part % BOXES_KEPT * BOX_BYTES;
                    local const uchar *old_box = slabs + cursor.stage * STAGE_BYTES + wave * BOX_BYTES;
                    await(full, &cursor);
                    const real old_scale = cursor.stalled ? NAN : beta;
                    if (lane == 0) wait_for_oldest_store();
                    sync_wave();
                    #pragma unroll
                    for (int i = 0; i < RESULT_LINE / 2; i += 2) {
                        const uint line = lane / 4 + i % 4 * 4, byte =
                            (i / 4 * 8 + lane % 4 * 2) * sizeof(result);
                        const uint place = line * 128 + (byte ^ lane / 4 * 16);
                        const float2 sums =
                            (float2)(sum[part * RESULT_LINE / 2 + i], sum[part * RESULT_LINE / 2 + i
                            + 1]);
                        const ushort2 old = *(local const ushort2 *)(old_box + place);
                        const float2 olds = (float2)(from_half(old.x), from_half(old.y));
                        // Not scale * sums: the compiler would hoist what both branches share, and spill it.
                        const float2 pair = fma((float2)scale, sums, old_scale * olds);
                        *(local uint *)(box + place) = round_pair(pair.x, pair.y);
                    }
                    fence_for_engine();
                    sync_wave();
                    if (lane == 0) store_box(box, c_map, col + part * RESULT_LINE, row, c_matrix);
                    if (lane == 0) arrive(&empty[cursor.stage]);
                    advance(&cursor);
                }
            }
        }
        if (lane == 0) wait_for_all_stores();
    }
}
