// Any matrix instruction whose operands are in registers. rows.py makes one function for each.
#pragma once
#include "numbers.h"
#include "work_group.h"

struct At {
    int row, col;
};

// A lane's share of a matrix, in the operands from `first` on.
struct Fragment {
    int size, first, in_each;
    At (*at)(int lane, int i);

    void *place(int lane, int i) const { return operands_of(lane).places[first + i / in_each]; }
};

static void multiply_add(Operands op, int wave, Type type, Fragment a, Fragment b, Fragment sums, bool as_nvidia) {
    check(group.wave_size == wave, "the instruction is for waves of another size");
    as_a_wave(op, [=] {
        Factors<16, 16> factors;
        bool is_given[2][16][32] = {};
        const auto give = [&](int which, int line, int k, double value) {
            double &known = (which ? factors.b : factors.a)[line][k];
            check(!is_given[which][line][k] || !memcmp(&known, &value, sizeof value), "the halves of a wave differ");
            known = value, is_given[which][line][k] = true;
        };
        for (int lane = 0; lane < wave; lane++) {
            for (int i = 0; i < a.size; i++) give(0, a.at(lane, i).row, a.at(lane, i).col, element(type, a.place(lane, i), i % a.in_each));
            for (int i = 0; i < b.size; i++) give(1, b.at(lane, i).col, b.at(lane, i).row, element(type, b.place(lane, i), i % b.in_each));
        }
        for (int lane = 0; lane < wave; lane++)
            for (int i = 0; i < sums.size; i++) {
                const double product = factors.product(sums.at(lane, i).row, sums.at(lane, i).col);
                if (!as_nvidia) {
                    add_to(sums_of(type), sums.place(lane, i), i, product);
                    continue;
                }
                // PTX names the old sums last, apart from the new.
                memmove(sums.place(lane, i), operands_of(lane).places[b.first + b.size / b.in_each + i], size_of(sums_of(type)));
                add_as_nvidia(type, sums.place(lane, i), product);
            }
    });
}
