// Checks and counts every access to memory. The compiler reports the kernel's own loads and stores.
#pragma once
#include "work_group.h"

struct Range {
    char *start, *end;
    bool holds(const void *first, size_t bytes) const { return first >= start && (const char *)first + bytes <= end; }
};

// Filled in by launch.py.
struct Memory {
    Range constants, local, arguments, buffers[8];
    uint64_t local_bytes_read, global_bytes_read;
};

constexpr int LOCAL_WINDOW = 1 << 18, POISON = 0xff;  // a NaN of every type

static Memory *memory;
// For each byte of local memory, 1 + the work-item that wrote it and has not fenced since.
static std::vector<uint16_t> unfenced;
static std::vector<std::vector<int>> written_by;

// The first wave's own accesses to local memory, in the last work-group.
struct Access {
    int lane, offset, bytes, writes;
};
static std::vector<Access> trace;

extern "C" size_t copy_trace(Access *to, size_t room) {
    std::copy_n(trace.begin(), std::min(room, trace.size()), to);
    return trace.size();
}

static void reset_local_memory(int work_items) {
    memset(memory->local.start, POISON, memory->local.end - memory->local.start);
    unfenced.assign(memory->local.end - memory->local.start, 0);
    written_by.assign(work_items, {});
    trace.clear();
}

static void check_alignment(const void *address, size_t bytes) {
    check(uintptr_t(address) % bytes == 0, "a misaligned access");
}

// A kernel's addresses in local memory are the low bits of the host's.
static char *local_at(uint32_t address, size_t bytes, size_t alignment) {
    char *place = memory->local.start + (address - uintptr_t(memory->local.start)) % LOCAL_WINDOW;
    check(memory->local.holds(place, bytes), "an access outside local memory");
    check_alignment(place, alignment);
    return place;
}

static char *global_at(const void *address, size_t bytes, size_t alignment) {
    check_alignment(address, alignment);
    for (const Range &buffer : memory->buffers)
        if (buffer.holds(address, bytes)) return (char *)address;
    check(false, "an access outside every buffer");
    return nullptr;
}

static void accessed(const char *address, size_t bytes, bool writes) {
    const Range stack = {stacks[group.running], stacks[group.running] + STACK_BYTES};
    for (const Range &own : {stack, memory->constants, memory->arguments})
        if (own.holds(address, bytes)) return;
    if (!memory->local.holds(address, bytes)) {
        global_at(address, bytes, bytes);
        if (!writes) memory->global_bytes_read += bytes;
        return;
    }
    check_alignment(address, bytes);
    if (wave() == 0) trace.push_back({lane(), int(address - memory->local.start), int(bytes), writes});
    if (!writes) memory->local_bytes_read += bytes;
    for (size_t byte = 0; writes && byte < bytes; byte++) {
        const int offset = address + byte - memory->local.start;
        unfenced[offset] = 1 + group.running;
        written_by[group.running].push_back(offset);
    }
}

#define REPORT(BYTES) \
    extern "C" void __sanitizer_cov_load##BYTES(char *address) { accessed(address, BYTES, false); } \
    extern "C" void __sanitizer_cov_store##BYTES(char *address) { accessed(address, BYTES, true); }
REPORT(1) REPORT(2) REPORT(4) REPORT(8) REPORT(16)
