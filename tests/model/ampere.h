// The PTX of compute capability 8.0, after NVIDIA's "Parallel Thread Execution ISA".
#pragma once
#include "memory.h"
#include "numbers.h"
#include "pending.h"

static std::vector<Pending> copies;  // of each work-item

extern "C" {
void ptx_setp_ne(Operands op) { op.as<uint32_t>(0) = op.as<uint32_t>(1) != op.as<uint32_t>(2); }
void ptx_selp(Operands op) { op.as<uint32_t>(0) = op.as<uint32_t>(op.as<uint32_t>(3) ? 1 : 2); }

// To the nearest, ties away from zero.
void ptx_cvt_tf32(Operands op) {
    const float value = op.as<float>(1);
    op.as<uint32_t>(0) = value != value ? 0x7fffe000 : (op.as<uint32_t>(1) + 0x1000) & ~0x1fffu;
}

// The first source goes to the upper half.
void ptx_cvt_pair(Operands op, Type type) {
    op.as<uint32_t>(0) = uint32_t(rounded(type, op.as<float>(1))) << 16 | rounded(type, op.as<float>(2));
}

void ptx_trap(Operands) { check(false, "the kernel trapped"); }

void ptx_sync_warp(Operands op) { as_a_wave(op, [] {}); }

void ptx_shfl_idx(Operands op) {
    as_a_wave(op, [] {
        uint32_t values[32];
        for (int lane = 0; lane < 32; lane++) values[lane] = operands_of(lane).as<uint32_t>(1);
        for (int lane = 0; lane < 32; lane++)
            operands_of(lane).as<uint32_t>(0) = values[operands_of(lane).as<uint32_t>(2) % 32];
    });
}

// The copy may land at any time from now until the wait, so until then its target is poison.
void ptx_cp_async(Operands op) {
    const uint32_t bytes = op.as<uint32_t>(2), present = op.as<uint32_t>(3);
    char *to = local_at(op.as<uint32_t>(0), bytes, bytes);
    const char *from = present ? global_at(op.as<char *>(1), present, bytes) : to;
    memory->global_bytes_read += present;
    memset(to, POISON, bytes);
    copies[group.running].start([=] { memset(to, 0, bytes), memmove(to, from, present); });
}

void ptx_cp_async_commit(Operands) { copies[group.running].commit(); }
void ptx_cp_async_wait(Operands op) { copies[group.running].wait(op.as<int>(0)); }

// Lane 8i + r names row r of matrix i. Lane 4g + t receives columns 2t and 2t + 1 of row g.
void ptx_ldmatrix(Operands op, int matrices, int transposed) {
    as_a_wave(op, [=] {
        for (int i = 0; i < matrices; i++)
            for (int r = 0; r < 8; r++) {
                const char *line = local_at(operands_of(8 * i + r).as<uint32_t>(matrices), 16, 16);
                memory->local_bytes_read += 16;
                for (int c = 0; c < 8; c++) {
                    const int row = transposed ? c : r, col = transposed ? r : c;
                    operands_of(4 * row + col / 2).as<uint16_t[2]>(i)[col % 2] = load<uint16_t>(line + 2 * c);
                }
            }
    });
}

// An M x 8 x K multiply, on the registers of D, A, B and C. In a register, lane 4g + t has row g
// of 8 and part t of 4 along K. A's registers go down its rows before they go along K.
void ptx_mma(Operands op, int m, int k, Type type) {
    const int packed = size_of(type) < 4 ? 4 / size_of(type) : 1, down = m / 8, along = k / 4 / packed;
    const int first_a = 2 * down, first_b = first_a + down * along, first_c = first_b + along;
    as_a_wave(op, [=] {
        Factors<16, 8> factors;
        for (int lane = 0; lane < 32; lane++)
            for (int part = 0; part < along; part++)
                for (int e = 0; e < packed; e++) {
                    void *const *registers = operands_of(lane).places;
                    const int g = lane / 4, depth = (4 * part + lane % 4) * packed + e;
                    for (int half = 0; half < down; half++)
                        factors.a[8 * half + g][depth] = element(type, registers[first_a + part * down + half], e);
                    factors.b[g][depth] = element(type, registers[first_b + part], e);
                }
        for (int lane = 0; lane < 32; lane++)
            for (int i = 0; i < 2 * down; i++) {
                void *const *registers = operands_of(lane).places;
                memmove(registers[i], registers[first_c + i], size_of(sums_of(type)));
                add_as_nvidia(type, registers[i], factors.product(lane / 4 + i / 2 * 8, lane % 4 * 2 + i % 2));
            }
    });
}
}
