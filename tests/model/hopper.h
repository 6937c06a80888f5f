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

// Its layout is not documented. tests/tensor/test_tensor_maps.py compares it with CUDA's.
struct TensorMap {
    char *address;
    uint32_t : 4, last_axis : 3, type : 4, interleave : 2, swizzle : 2, fill : 1, rounds_to_tf32 : 1, : 15;
    uint32_t pieces_in_a_step[4], high_bits_of_those, last_place[5];
    uint32_t element_strides : 24, last_box_column : 8, last_box_row : 8, further_box_axes : 24, unused;
};
static_assert(sizeof(TensorMap) == 64);

static struct Hopper {
    std::map<char *, Barrier> barriers;
    std::map<int, Pending> stores, multiplies;  // of a work-item, and of a wave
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

// Only one among the kernel's arguments can be used with no fence.
static TensorMap map_at(char *address) {
    check(memory->arguments.holds(address, sizeof(TensorMap)), "a tensor map that is not an argument");
    check_alignment(address, sizeof(TensorMap));
    return load<TensorMap>(address);
}

// The operands from `first` on are a map and three coordinates.
static std::vector<Move> box_at(uint32_t local, Operands op, int first) {
    const TensorMap map = map_at(op.as<char *>(first));
    const int sizes[16] = {1, 2, 4, 4, 8, 8, 2, 4, 4, 8, 2}, bytes = sizes[map.type], line = map.last_box_column + 1;
    check(map.last_axis == 2 && map.swizzle == 3 && line * bytes == 128 && !map.interleave && !map.fill
              && !map.high_bits_of_those && !map.element_strides && !map.further_box_axes,
          "a kind of tensor map that the model lacks");
    check_alignment(map.address + op.as<int>(first + 1) * bytes, 16);
    local_at(local, 128, 128);

    std::vector<Move> moves;
    for (int i = 0; i < line * (map.last_box_row + 1); i++) {
        const uint64_t x = int64_t(op.as<int>(first + 1)) + i % line;
        const uint64_t y = int64_t(op.as<int>(first + 2)) + i / line, z = op.as<int>(first + 3);
        const bool inside = x <= map.last_place[0] && y <= map.last_place[1] && z <= map.last_place[2];
        const uint64_t offset = x * bytes + 16 * (y * map.pieces_in_a_step[0] + z * map.pieces_in_a_step[1]);
        moves.push_back({swizzled(local + i * bytes, bytes), inside ? global_at(map.address + offset, bytes, bytes) : nullptr, bytes});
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

static void start_loading(const std::vector<Move> &moves, Barrier &barrier) {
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

// A 64 x N x K multiply, of which each of four waves has 16 rows. After D's registers come A, as a
// descriptor or as four registers, and B's descriptor. Then whether to accumulate, for floats the
// signs, and for 16-bit types whether to transpose what is described.
static void wgmma(Operands op, int n, int k, Type type, bool from_registers) {
    const int sums = n / 2, bytes = size_of(type), of_b = sums + (from_registers ? 4 : 1);
    as_a_wave(op, [=] {
        check(hopper.fenced[wave()], "wgmma without a fence before it");
        std::vector<Move> reads;
        Factors<16, 256> factors;
        for (int x = 0; x < 16 + n; x++)
            for (int depth = 0; depth < k; depth++) {
                const int is_b = x >= 16, line = is_b ? x - 16 : wave() % 4 * 16 + x;
                double value;
                if (from_registers && !is_b) {
                    const int word = depth * bytes / 4;
                    value = element(type, operands_of(x % 8 * 4 + word % 4).places[sums + x / 8 + word / 4 * 2], depth % (4 / bytes));
                } else {
                    const bool transposed = bytes == 2 && op.as<int>(of_b + 4 + is_b - from_registers);
                    reads.push_back({described(op.as<uint64_t>(is_b ? of_b : sums), transposed, bytes, line, depth), nullptr, bytes});
                    value = element(type, reads.back().local);
                }
                (is_b ? factors.b[line] : factors.a[x])[depth] = (type == S8 ? 1 : op.as<int>(of_b + 2 + is_b)) * value;
            }
        memory->local_bytes_read += (16 * !from_registers + n / 4) * k * bytes;  // the four waves share B

        std::vector<std::pair<float *, double>> terms;
        for (int lane = 0; lane < 32; lane++)
            for (int i = 0; i < sums; i++)
                terms.push_back({&operands_of(lane).as<float>(i), factors.product(WGMMA_SUM)});
        hopper.multiplies[wave()].start([type, terms, accumulates = op.as<uint32_t>(of_b + 1), check_unchanged = watch(reads)] {
            check_unchanged();
            for (auto [sum, term] : terms) {
                if (!accumulates) *sum = 0;
                add_as_nvidia(type, sum, term);
            }
        });
    });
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

void ptx_sleep(Operands) {}

void ptx_fence_proxy_async(Operands) {
    for (int offset : written_by[group.running])
        if (unfenced[offset] == 1 + group.running) unfenced[offset] = 0;
    written_by[group.running].clear();
}

void ptx_mov(Operands op) { op.as<uint64_t>(0) = op.as<uint64_t>(1); }
void ptx_cvta_param(Operands op) { op.as<char *>(0) = memory->arguments.start + op.as<uint64_t>(1); }
void ptx_prefetch_map(Operands op) { map_at(op.as<char *>(0)); }

void ptx_load_box(Operands op) {
    start_loading(box_at(op.as<uint32_t>(0), op, 1), barrier_at(op.as<uint32_t>(5)));
}

void ptx_load_bytes(Operands op) {
    const int bytes = op.as<int>(2);
    check(bytes > 0 && bytes % 16 == 0, "a bulk copy that is not whole pieces");
    start_loading({{local_at(op.as<uint32_t>(0), bytes, 16), global_at(op.as<char *>(1), bytes, 16), bytes}},
                  barrier_at(op.as<uint32_t>(3)));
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

void ptx_wgmma(Operands op, int n, int k, Type type) { wgmma(op, n, k, type, false); }
void ptx_wgmma_from_registers(Operands op, int n, int k, Type type) { wgmma(op, n, k, type, true); }
}
