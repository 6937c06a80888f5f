## PTX for Hopper's copy engine. It moves boxes of a matrix that a 128-byte tensor map describes.
## Instructions behind //@ exist only in sm_90a: see clmatmul/compile/retarget.py.
<%def name="field(name, value, axis='', bits=32)">\
<% kind = "n" if isinstance(value, int) or value.isupper() else "r" if bits == 32 else "l" %>\
asm volatile("//@ tensormap.replace.tile.${name}.shared::cta.b1024.b${bits} [%0], ${axis}${", " if axis else ""}%1;" :: "r"(SHARED(draft)), "${kind}"(${value}) : "memory");\
</%def>\
// Fills a zeroed tensor map in local memory: `lines` lines of `length` elements, `pitch` bytes apart,
// in swizzled boxes. A third axis, in steps of PIECE_BYTES, reaches the other matrices of a stack.
#define MAP_BYTES 128
#define LAST_AXIS 2
#define MOST_STEPS 0x7fffffff  // on that axis
#define SWIZZLE_128_BYTES 3
#define OPERAND_TYPE ${precision.multiply.tensor_map}  // ${precision.multiply}
#define RESULT_TYPE ${c_dtype.tensor_map}  // ${c_dtype}
typedef struct {
    global const void *base;
    uint length, lines;
    ulong pitch;
    uint box_length, box_lines;
    bool is_result;
} MapShape;

INLINE void draft_map(local uint *draft, const MapShape shape) {
    ${field("global_address", "shape.base", bits=64)}
    ${field("rank", "LAST_AXIS")}
% for axis, extent, box in [("0", "shape.length", "shape.box_length"), ("1", "shape.lines", "shape.box_lines"), ("2", "MOST_STEPS", 1)]:
    ${field("global_dim", extent, axis)}
    ${field("box_dim", box, axis)}
    ${field("element_stride", 1, axis)}
% endfor
    ${field("global_stride", "shape.pitch", "0", bits=64)}
    ${field("global_stride", "(ulong)PIECE_BYTES", "1", bits=64)}
    ${field("swizzle_mode", "SWIZZLE_128_BYTES")}
    if (shape.is_result) ${field("elemtype", "RESULT_TYPE")}
    else ${field("elemtype", "OPERAND_TYPE")}
}

// The whole wave copies a finished map to global memory, where the copy engine reads it.
INLINE void publish_map(global uchar *map, local const uint *draft) {
    asm volatile("//@ tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;" :: "l"(map), "r"(SHARED(draft)) : "memory");
}

INLINE void acquire_map(global const uchar *map) {
    asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" :: "l"(map) : "memory");
}

// Starts bringing a map into the copy engine's own cache.
INLINE void prefetch_map(global const uchar *map) {
    asm volatile("prefetch.tensormap [%0];" :: "l"(map) : "memory");
}

// True in one lane of the wave. The assembler knows that, and orders its copies with less work.
INLINE bool is_elected(void) {
    uint elected;
    asm volatile("{.reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p;}" : "=r"(elected));
    return elected;
}

// Starts bringing a line of global memory into the cache that all compute units share.
INLINE void prefetch_line(global const void *line) {
    asm volatile("prefetch.global.L2 [%0];" :: "l"(line));
}

// Shows this work-item's writes to local memory to the copy engine.
INLINE void fence_for_engine(void) {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// What lies outside the matrix arrives as zeros.
INLINE void load_box(local uchar *to, global const uchar *map, int along, int line, int matrix, local ulong *gate) {
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4}], [%5];"
        :: "r"(SHARED(to)), "l"(map), "r"(along), "r"(line), "r"(matrix), "r"(SHARED(gate)) : "memory");
}

// What lies outside the matrix is left out.
INLINE void store_box(local const uchar *from, global const uchar *map, int along, int line, int matrix) {
    asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%1, {%2, %3, %4}], [%0];"
        :: "r"(SHARED(from)), "l"(map), "r"(along), "r"(line), "r"(matrix) : "memory");
}

INLINE void commit_stores(void) {
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}
% for name, pending in [("wait_for_oldest_store", "BOXES_KEPT - 1"), ("wait_for_all_stores", 0)]:

// Only until the copy engine has read local memory.
INLINE void ${name}(void) {
    asm volatile("cp.async.bulk.wait_group.read %0;" :: "n"(${pending}) : "memory");
}
% endfor
