// The PTX of compute capability 9.0, after NVIDIA's "Parallel Thread Execution ISA".
#pragma once
#include <map>

#include "memory.h"
#include "numbers.h"
#include "pending.h"

struct Barrier {
    int arrivals, missing, bytes = 0, phase = 0;
    Pending loads;

    void settle() {
        if (missing == 0 && bytes == 0) missing = arrivals, phase++, group.woke_a_wave = true;
    }
};

// The hardware's layout of these 128 bytes is not documented. Zero is each field's default.
struct TensorMap {
    char *global_address;
    uint64_t global_stride[4];
    uint32_t rank, global_dim[5], box_dim[5], element_stride[5], elemtype, swizzle_mode, interleave, fill;
};
static_assert(sizeof(TensorMap) <= 128);

static struct Hopper {
    std::map<char *, Barrier> barriers;
    std::map<std::pair<int, char *>, TensorMap> acquired;  // by a work-item, from an address
    std::map<int, Pending> stores, multiplies;             // of a work-item, and of a wave
    std::map<int, bool> fenced;
    std::map<int, Gate> named_barriers;
    std::map<int, int> registers;  // of each lane, for the waves that have changed their share

    // Three warpgroups start with 168 each, and all their waves must take part.
    bool registers_add_up() const {
        int total = 0;
        for (auto &each : registers) total += each.second;
        return registers.empty() || (registers.size() == 12 && total <= 12 * 168);
    }

    bool idle() const {
        bool idle = true;
        for (auto &each : barriers) idle &= each.second.loads.operations.empty();
        for (auto &each : stores) idle &= each.second.operations.empty();
        for (auto &each : multiplies) idle &= each.second.operations.empty();
        return idle;
    }
} hopper;

static Barrier &barrier_at(uint32_t address) {
    const auto found = hopper.barriers.find(local_at(address, 8, 8));
    check(found != hopper.barriers.end(), "a barrier that was not initialised");
    return found->second;
}

// Bits 7 to 9 of an address choose how the 16-byte pieces of its line are exchanged.
static char *swizzled(uint32_t address, int bytes) {
    return local_at(address ^ (address >> 7 & 7) << 4, bytes, bytes);
}

// One element of a box. It has no place in global memory if it lies outside the tensor.
struct Move {
    char *local, *global;
    int bytes;
};

// The operands from `first` on are a map and three coordinates.
static std::vector<Move> box_at(uint32_t local, Operands op, int first) {
    const auto found = hopper.acquired.find({group.running, op.as<char *>(first)});
    check(found != hopper.acquired.end(), "a tensor map that was not acquired");
    const TensorMap &map = found->second;
    const int sizes[] = {1, 2, 4, 4, 8, 8, 2, 4, 4, 8, 2, 4, 4}, bytes = sizes[map.elemtype % 13];
    check(map.rank == 2 && map.swizzle_mode == 3 && !map.interleave && !map.fill && map.box_dim[0] * bytes == 128,
          "a kind of tensor map that the model lacks");
    for (int axis = 0; axis < 3; axis++) {
        check(map.global_dim[axis] > 0 && map.box_dim[axis] - 1 < 256 && map.element_stride[axis] == 1, "a bad extent in a tensor map");
        check(map.global_stride[axis] % 16 == 0 && map.global_stride[axis] >> 40 == 0, "a bad stride in a tensor map");
    }
    check_alignment(map.global_address + op.as<int>(first + 1) * bytes, 16);
    local_at(local, 128, 128);

    std::vector<Move> moves;
    for (uint32_t i = 0; i < map.box_dim[0] * map.box_dim[1] * map.box_dim[2]; i++) {
        const uint64_t x = int64_t(op.as<int>(first + 1)) + i % map.box_dim[0];
        const uint64_t y = int64_t(op.as<int>(first + 2)) + i / map.box_dim[0] % map.box_dim[1];
        const uint64_t z = int64_t(op.as<int>(first + 3)) + i / map.box_dim[0] / map.box_dim[1];
        const bool inside = x < map.global_dim[0] && y < map.global_dim[1] && z < map.global_dim[2];
        const uint64_t offset = x * bytes + y * map.global_stride[0] + z * map.global_stride[1];
        moves.push_back({swizzled(local + i * bytes, bytes), inside ? global_at(map.global_address + offset, bytes, bytes) : nullptr, bytes});
    }
    return moves;
}

// Element (x, k) of a wgmma operand, by the canonical layouts for a 128-byte swizzle.
static char *described(uint64_t descriptor, bool transposed, int bytes, int x, int k) {
    check(descriptor >> 49 == 1 << 13, "a kind of descriptor that the model lacks");
    const uint32_t start = (descriptor & 0x3fff) * 16, line = 128 / bytes;
    const uint32_t leading = (descriptor >> 16 & 0x3fff) * 16, stride = (descriptor >> 32 & 0x3fff) * 16;
    if (transposed) return swizzled(start + x / line * leading + x % line * bytes + k / 8 * stride + k % 8 * 128, bytes);
    return swizzled(start + x / 8 * stride + x % 8 * 128 + k * bytes, bytes);
}

// The engine may read at any time from now until the wait. This checks then that it cannot matter.
static std::function<void()> watch(const std::vector<Move> &moves) {
    std::vector<uint64_t> before(moves.size());
    for (size_t i = 0; i < moves.size(); i++) {
        check(!unfenced[moves[i].local - memory->local.start], "the engine reads a write that was not fenced");
        memcpy(&before[i], moves[i].local, moves[i].bytes);
    }
    return [=] {
        for (size_t i = 0; i < moves.size(); i++)
            check(!memcmp(&before[i], moves[i].local, moves[i].bytes), "local memory changes while the engine reads it");
    };
}

extern "C" {
void ptx_named_barrier(Operands op) {
    check(op.as<uint32_t>(0) < 16, "there are 16 named barriers");
    meet(hopper.named_barriers[op.as<int>(0)], op.as<int>(1), [] {});
}

// It may be any lane.
void ptx_elect(Operands op) { op.as<uint32_t>(1) = lane() == 5; }

void ptx_prefetch(Operands op) { global_at(op.as<char *>(0), 1, 1); }

void ptx_st_quad(Operands op) {
    for (int i = 0; i < 4; i++) memcpy(global_at(op.as<char *>(0), 16, 16) + 4 * i, op.places[1 + i], 4);
}

void ptx_ld_quad(Operands op) {
    for (int i = 0; i < 4; i++) memcpy(op.places[i], global_at(op.as<char *>(4), 16, 16) + 4 * i, 4);
}

// Each of these leaves the word's old value in its first operand.
static uint32_t &word_read_by(Operands op) {
    uint32_t &word = *reinterpret_cast<uint32_t *>(global_at(op.as<char *>(1), 4, 4));
    op.as<uint32_t>(0) = word;
    return word;
}

void ptx_ld_word(Operands op) { word_read_by(op); }
void ptx_atom_add(Operands op) { word_read_by(op) += op.as<uint32_t>(2); }
void ptx_atom_cas(Operands op) {
    uint32_t &word = word_read_by(op);
    if (word == op.as<uint32_t>(2)) word = op.as<uint32_t>(3);
}

void ptx_stmatrix_transposed(Operands op) {
    as_a_wave(op, [] {
        for (int i = 0; i < 4; i++)
            for (int row = 0; row < 8; row++) {
                char *line = local_at(operands_of(8 * i + row).as<uint32_t>(0), 16, 16);
                for (int col = 0; col < 8; col++)
                    memcpy(line + 2 * col, &operands_of(4 * col + row / 2).as<uint16_t[2]>(1 + i)[row % 2], 2);
                accessed(line, 16, true);
            }
    });
}

void ptx_mbarrier_init(Operands op) {
    hopper.barriers[local_at(op.as<uint32_t>(0), 8, 8)] = {op.as<int>(1), op.as<int>(1)};
}

void ptx_mbarrier_arrive(Operands op, int expects_bytes) {
    Barrier &barrier = barrier_at(op.as<uint32_t>(1));
    check(barrier.missing-- > 0, "too many arrivals at a barrier");
    if (expects_bytes) barrier.bytes += op.as<int>(2);
    barrier.settle();
}

// Loads land only when somebody waits for them. This sleeps for as long as it takes.
void ptx_mbarrier_try_wait(Operands op) {
    Barrier &barrier = barrier_at(op.as<uint32_t>(1));
    const auto over = [&] { return barrier.phase % 2 != op.as<int>(2); };
    const auto can_go_on = [&] { return over() || !barrier.loads.operations.empty(); };
    for (wait_until(can_go_on); !over(); wait_until(can_go_on)) barrier.loads.wait(0);
    op.as<uint32_t>(0) = 1;
}

void ptx_fence_proxy_async(Operands) {
    for (int offset : written_by[group.running])
        if (unfenced[offset] == 1 + group.running) unfenced[offset] = 0;
    written_by[group.running].clear();
}

#define MAP_FIELD(FIELD, TYPE, PLACE, VALUE) \
    void ptx_tensormap_##FIELD(Operands op) { \
        reinterpret_cast<TensorMap *>(local_at(op.as<uint32_t>(0), 128, 128))->FIELD PLACE = op.as<TYPE>(VALUE); \
    }
MAP_FIELD(global_address, char *, , 1)
MAP_FIELD(rank, uint32_t, , 1)
MAP_FIELD(elemtype, uint32_t, , 1)
MAP_FIELD(swizzle_mode, uint32_t, , 1)
MAP_FIELD(global_stride, uint64_t, [op.as<int>(1)], 2)
MAP_FIELD(global_dim, uint32_t, [op.as<int>(1)], 2)
MAP_FIELD(box_dim, uint32_t, [op.as<int>(1)], 2)
MAP_FIELD(element_stride, uint32_t, [op.as<int>(1)], 2)

void ptx_publish_tensormap(Operands op) {
    as_a_wave(op, [=] { memcpy(global_at(op.as<char *>(0), 128, 128), local_at(op.as<uint32_t>(1), 128, 128), 128); });
}

void ptx_acquire_tensormap(Operands op) {
    hopper.acquired[{group.running, op.as<char *>(0)}] = load<TensorMap>(global_at(op.as<char *>(0), 128, 128));
}

void ptx_load_box(Operands op) {
    const std::vector<Move> moves = box_at(op.as<uint32_t>(0), op, 1);
    Barrier &barrier = barrier_at(op.as<uint32_t>(5));
    for (const Move &move : moves) memset(move.local, POISON, move.bytes);
    barrier.loads.start([=, &barrier] {
        for (const Move &move : moves) {
            move.global ? memcpy(move.local, move.global, move.bytes) : memset(move.local, 0, move.bytes);
            memory->global_bytes_read += move.global ? move.bytes : 0;
            barrier.bytes -= move.bytes;
        }
        barrier.settle();
    });
    barrier.loads.commit();
}

void ptx_store_box(Operands op) {
    const std::vector<Move> moves = box_at(op.as<uint32_t>(4), op, 0);
    hopper.stores[group.running].start([moves, check_unchanged = watch(moves)] {
        check_unchanged();
        for (const Move &move : moves)
            if (move.global) memcpy(move.global, move.local, move.bytes);
    });
}

void ptx_bulk_commit(Operands) { hopper.stores[group.running].commit(); }
void ptx_bulk_wait(Operands op) { hopper.stores[group.running].wait(op.as<int>(0)); }

void ptx_setmaxnreg(Operands op) {
    as_a_wave(op, [=] { hopper.registers[wave()] = op.as<int>(0); });
}

void ptx_wgmma_fence(Operands op) { as_a_wave(op, [] { hopper.fenced[wave()] = true; }); }
void ptx_wgmma_commit(Operands op) { as_a_wave(op, [] { hopper.multiplies[wave()].commit(); }); }
void ptx_wgmma_wait(Operands op) { as_a_wave(op, [=] { hopper.multiplies[wave()].wait(op.as<int>(0)); }); }

// A 64 x N x K multiply, of which each of four waves has 16 rows. After D's registers come the
// descriptors, whether to accumulate, for floats the signs, and for 16-bit types whether to transpose.
void ptx_wgmma(Operands op, int n, int k, Type type) {
    const int sums = n / 2, bytes = size_of(type);
    as_a_wave(op, [=] {
        check(hopper.fenced[wave()], "wgmma without a fence before it");
        std::vector<Move> reads;
        Factors<16, 256> factors;
        for (int x = 0; x < 16 + n; x++)
            for (int depth = 0; depth < k; depth++) {
                const int is_b = x >= 16, line = is_b ? x - 16 : wave() % 4 * 16 + x;
                const bool transposed = bytes == 2 && op.as<int>(sums + 5 + is_b);
                reads.push_back({described(op.as<uint64_t>(sums + is_b), transposed, bytes, line, depth), nullptr, bytes});
                (is_b ? factors.b[line] : factors.a[x])[depth] = (type == S8 ? 1 : op.as<int>(sums + 3 + is_b)) * element(type, reads.back().local);
            }
        memory->local_bytes_read += (16 + n / 4) * k * bytes;  // the four waves share B

        std::vector<std::pair<float *, double>> terms;
        for (int lane = 0; lane < 32; lane++)
            for (int i = 0; i < sums; i++)
                terms.push_back({&operands_of(lane).as<float>(i), factors.product(lane / 4 + i / 2 % 2 * 8, i / 4 * 8 + lane % 4 * 2 + i % 2)});
        hopper.multiplies[wave()].start([type, terms, accumulates = op.as<uint32_t>(sums + 2), check_unchanged = watch(reads)] {
            check_unchanged();
            for (auto [sum, term] : terms) {
                if (!accumulates) *sum = 0;
                add_as_nvidia(type, sum, term);
            }
        });
    });
}
}
