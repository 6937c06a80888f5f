<%page args="unused"/>\
// A pointer to local memory as PTX takes it. PTX calls local memory "shared".
#define SHARED(pointer) ((uint)(size_t)(pointer))
% if "sync_wave" not in unused:

// A barrier for one wave, which also orders its accesses to local memory.
INLINE void sync_wave(void) {
    asm volatile("bar.warp.sync 0xffffffff;" ::: "memory");
}
% endif
