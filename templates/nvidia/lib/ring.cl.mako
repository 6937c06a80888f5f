// The ring of slabs, and one wave's position in it. Its pointers are stepped, because working them
// out from `stage` takes as long as a small slab's multiply.
typedef struct {
    local uchar *slab;
    local ulong *full;  // the stage's first barrier
    uint stage, parity;
    bool stalled;
} Ring;
#define EMPTY(ring) ((ring)->full + STAGES)  // its second

INLINE void advance(Ring *ring) {
    const bool wraps = ring->stage == STAGES - 1;
    const int step = wraps ? 1 - STAGES : 1;
    ring->stage += step;
    ring->slab += step * STAGE_BYTES;
    ring->full += step;
    ring->parity ^= wraps;
}

// Gives up for good after far longer than a copy can take, so a fault never hangs the device.
#define MOST_TRIES (1 << 22)
INLINE void await(local ulong *gate, Ring *ring) {
    if (phase_is_over(gate, ring->parity)) return;
    #pragma unroll 1
    for (uint tries = ring->stalled ? MOST_TRIES : 0; tries < MOST_TRIES; tries++)
        if (phase_is_over(gate, ring->parity)) return;
    ring->stalled = true;
}

// A value on its way to C. After a stall, C must never get a plausible wrong answer.
INLINE real unless_stalled(const Ring *ring, real value) {
% if precision.sums.is_integer:
    if (ring->stalled) asm volatile("trap;" : "+r"(value));  // there is no NaN, so the launch fails
    return value;
% else:
    return ring->stalled ? NAN : value;
% endif
}
