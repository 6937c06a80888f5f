// AMD's 16 x 16 matrix instructions, with the layouts that its Matrix Instruction Calculator gives.
// The operands are D (which starts as C), A and B.
#pragma once
#include "numbers.h"
#include "work_group.h"

struct Slot {
    int lane, index;
};

// `factor` places A[x][k] and B[k][x], and `sum` places D[i][j].
template <class Factor, class Sum> static void multiply_16x16(int depth, Type type, Factor factor, Sum sum) {
    Factors<16, 16> factors;
    for (int x = 0; x < 16; x++)
        for (int k = 0; k < depth; k++) {
            const Slot slot = factor(x, k);
            factors.a[x][k] = element(type, operands_of(slot.lane).places[1], slot.index);
            factors.b[x][k] = element(type, operands_of(slot.lane).places[2], slot.index);
        }
    for (int i = 0; i < 16; i++)
        for (int j = 0; j < 16; j++) {
            const Slot slot = sum(i, j);
            add_to(sums_of(type), operands_of(slot.lane).places[0], slot.index, factors.product(i, j));
        }
}

extern "C" void amd_mfma(Operands op, int depth, Type type) {
    check(group.wave_size == 64, "mfma needs waves of 64");
    const int each = depth / 4;
    const auto factor = [=](int x, int k) { return Slot{16 * (k / each) + x, k % each}; };
    const auto sum = [=](int i, int j) { return type == F64 ? Slot{16 * (i % 4) + j, i / 4} : Slot{16 * (i / 4) + j, i % 4}; };
    as_a_wave(op, [=] { multiply_16x16(depth, type, factor, sum); });
}

extern "C" void amd_wmma(Operands op, int generation, Type type) {
    check(group.wave_size == 32, "this wmma needs waves of 32");
    const bool rdna3 = generation == 3;
    const int run = 8 / size_of(type);  // on RDNA 4, the halves of a wave take turns along K
    const auto factor = [=](int x, int k) { return rdna3 ? Slot{x, k} : Slot{16 * (k / run % 2) + x, k / (2 * run) * run + k % run}; };
    const auto sum = [=](int i, int j) { return rdna3 ? Slot{16 * (i % 2) + j, i / 2} : Slot{16 * (i / 8) + j, i % 8}; };
    as_a_wave(op, [=] {
        for (int lane = 0; rdna3 && lane < 16; lane++)
            for (int operand : {1, 2})
                check(!memcmp(operands_of(lane).places[operand], operands_of(lane + 16).places[operand], 16 * size_of(type)), "the halves of a wave differ");
        multiply_16x16(16, type, factor, sum);
    });
}
