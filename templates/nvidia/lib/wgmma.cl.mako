## PTX for Hopper's matrix cores, which four waves drive together and which read local memory.
## Instructions behind //@ exist only in sm_90a: see clmatmul/vendors/nvidia/ptx.py.
<%page args="opcode, count, is_turned=False, from_registers=False"/>\
<%
    register = "r" if precision.sums.is_integer else "f"
    sums = in_rows((f'"+{register}"(sum[{i}])' for i in range(count)), 6)
    signs = "" if precision.sums.is_integer else ", 1, 1"
    places = in_rows((f"%{i}" for i in range(count)), 12, between=', "\n"')
    transposes = "".join(", 0" if each.along_k else ", 1" for each in layouts[:: -1 if is_turned else 1]) if can_transpose else ""
%>\
// Lane 0's value. The compiler then knows that a branch on it is uniform, and pipelines wgmma.
INLINE uint from_first_lane(uint value) {
    asm volatile("shfl.sync.idx.b32 %0, %0, 0, 31, 0xffffffff;" : "+r"(value));
    return value;
}

// How wgmma finds an operand in local memory. Its fields count units of 16 bytes.
#define UNIT 16
#define SWIZZLE_BYTES 1024  // eight lines, after which the swizzle repeats
INLINE ulong descriptor(local const uchar *first, uint bytes_between_boxes) {
    const ulong address = (SHARED(first) & 0x3ffff) / UNIT, swizzle_128_bytes = 1;
    return address | (ulong)(bytes_between_boxes / UNIT) << 16
        | (ulong)(SWIZZLE_BYTES / UNIT) << 32 | swizzle_128_bytes << 62;
}

INLINE void begin_multiplies(void) {
    asm volatile("//@ wgmma.fence.sync.aligned;" ::: "memory");
}

#define WGMMA_SUMS ${count}  // for each lane
% if from_registers:
// Keeps the compiler from working out a factor between two multiplies, which would part them.
INLINE uint4 settled(uint4 words) {
    uint x = words.x, y = words.y, z = words.z, w = words.w;
    asm volatile("" : "+r"(x), "+r"(y), "+r"(z), "+r"(w));
    return (uint4)(x, y, z, w);
}

// Starts sum = a * b, or sum += a * b. The four waves hold a as for mma.sync, and b is a descriptor.
INLINE void wgmma(real sum[WGMMA_SUMS], uint4 a, ulong b, uint accumulate) {
    asm volatile("//@ {.reg .pred p; setp.ne.b32 p, %${count + 5}, 0; "
        "${opcode.name.format(n=2 * count)} "
        "{${places}}, "
        "{${", ".join(f"%{count + i}" for i in range(4))}}, %${count + 4}, p${signs}${", 0" * (opcode.factors.size == 2)};}"
        : ${sums}
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b), "r"(accumulate));
}
% else:
// Starts sum = a * b, or sum += a * b, on 64 ${"columns of b" if is_turned else "rows"} and 32 bytes of K. a and b are descriptors.
INLINE void wgmma(real sum[WGMMA_SUMS], ulong a, ulong b, uint accumulate) {
    asm volatile("//@ {.reg .pred p; setp.ne.b32 p, %${count + 2}, 0; "
        "${opcode.name.format(n=2 * count)} "
        "{${places}}, "
        "%${count}, %${count + 1}, p${signs}${transposes};}"
        : ${sums}
        : ${'"l"(b), "l"(a)' if is_turned else '"l"(a), "l"(b)'}, "r"(accumulate));
}
% endif

// Closes a group of multiplies, and waits for the group before it.
INLINE void commit_multiplies(void) {
    asm volatile("//@ wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::: "memory");
}

INLINE void wait_for_multiplies(real sum[WGMMA_SUMS]) {
    asm volatile("//@ wgmma.wait_group.sync.aligned 0;"
        : ${sums}
        :: "memory");
}
