// Hopper's barriers lie in local memory, and count both arrivals and bytes in flight.
INLINE void init_barrier(local ulong *gate, uint arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;"
        :: "r"(SHARED(gate)), "r"(arrivals) : "memory");
}

INLINE void arrive(local ulong *gate) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" :: "r"(SHARED(gate)) : "memory");
}

INLINE void arrive_expecting(local ulong *gate, uint bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
        :: "r"(SHARED(gate)), "r"(bytes) : "memory");
}

// Whether the phase with this parity is over. It may sleep for a moment first.
INLINE bool phase_is_over(local ulong *gate, uint parity) {
    uint over;
    asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; "
        "selp.u32 %0, 1, 0, p;}"
        : "=r"(over) : "r"(SHARED(gate)), "r"(parity) : "memory");
    return over;
}
