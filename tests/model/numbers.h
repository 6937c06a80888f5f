// The matrix cores' element types.
#pragma once
#include <cmath>
#include <cstdint>
#include <cstring>

enum Type { F16, BF16, TF32, F32, F64, S32, S8, E4M3, E5M2 };

static int size_of(Type type) { return type >= S8 ? 1 : type == F64 ? 8 : type >= TF32 ? 4 : 2; }
static Type sums_of(Type type) { return type == F64 ? F64 : type == S8 ? S32 : F32; }

template <class T> static T load(const void *place) {
    T value;
    memcpy(&value, place, sizeof value);
    return value;
}

// Infinities are not modelled: the largest exponent of E5M2 is always NaN.
static double float8(uint8_t bits, int fraction_bits) {
    const int magnitude = bits & 0x7f, exponent = magnitude >> fraction_bits, one = 1 << fraction_bits, bias = (64 >> fraction_bits) - 1;
    if (magnitude >= (fraction_bits == 3 ? 0x7f : 0x7c)) return NAN;
    const double value = ldexp(magnitude % one + (exponent ? one : 0), (exponent ? exponent : 1) - bias - fraction_bits);
    return bits >> 7 ? -value : value;
}

// Element `index` of an array or a register.
static double element(Type type, const void *first, int index = 0) {
    const char *place = (const char *)first + index * size_of(type);
    if (type == F64) return load<double>(place);
    if (type == S8) return load<int8_t>(place);
    if (type == E4M3 || type == E5M2) return float8(*place, type == E4M3 ? 3 : 2);
    if (type == F16) return float(load<_Float16>(place));
    const uint32_t bits = type == BF16 ? uint32_t(load<uint16_t>(place)) << 16 : load<uint32_t>(place);
    const uint32_t kept = type == TF32 ? bits & ~0x1fffu : bits;
    return load<float>(&kept);
}

static void add_to(Type type, void *sums, int index, double value) {
    if (type == F64) static_cast<double *>(sums)[index] += value;
    else if (type == S32) static_cast<uint32_t *>(sums)[index] += int32_t(value);
    else static_cast<float *>(sums)[index] += value;
}

// NVIDIA's matrix cores keep only the first 14 bits of a sum of float8 terms.
static void add_as_nvidia(Type factors, void *sum, double value) {
    add_to(sums_of(factors), sum, 0, value);
    if (factors == E4M3 || factors == E5M2) *static_cast<uint32_t *>(sum) &= ~0x3ffu;
}

// To the nearest, ties to even.
static uint16_t rounded(Type type, float value) {
    if (value != value) return 0x7fff;
    const _Float16 half = value;
    const uint32_t bits = load<uint32_t>(&value);
    return type == F16 ? load<uint16_t>(&half) : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// A step's operands, each with K along its rows.
template <int M, int N> struct Factors {
    double a[M][32] = {}, b[N][32] = {};

    double product(int row, int col) const {
        double sum = 0;
        for (int k = 0; k < 32; k++) sum += a[row][k] * b[col][k];
        return sum;
    }
};
