"""Inputs that are hard for `emulated`, and the measure of its error."""

import numpy as np

M, N, K = 24, 40, 200


def roundings(a, b, result, alpha=1, added=0, where=True):
    """The largest error of any element over that of |A| @ |B|, in units of rounding."""
    facts, wide = np.finfo(result.dtype), np.result_type(result, np.longdouble)
    a, b = a.astype(wide), b.astype(wide)
    unit = abs(alpha) * (abs(a) @ abs(b)) * facts.eps / 2 + facts.smallest_subnormal
    return float((abs(result - (alpha * (a @ b) + added)) / unit).max(where=where, initial=0))


def normal(random, m=M, n=N, k=K):
    return random.standard_normal((m, k)), random.standard_normal((k, n))


def spread(random, bits, zeros=0.0, **sizes):
    """Magnitudes anywhere among so many powers of two."""
    return [
        x * 2 ** random.uniform(-bits, 0, x.shape) * (random.random(x.shape) >= zeros)
        for x in normal(random, **sizes)
    ]


def uniform(random, facts):
    return [random.uniform(-1, 1, x.shape) for x in normal(random)]


def all_positive(random, facts):
    return [abs(x) for x in normal(random, k=3000)]


def all_alike(random, facts):
    """Every term is rounded the same way, and the sums are the largest that there can be."""
    return [np.full_like(x, 1 - 2**-12 - 3 * facts.eps) for x in normal(random, k=3000)]


def very_long(random, facts):
    return [abs(x) for x in normal(random, 3, 5, 70_000)]


def lines_of_any_scale(random, facts):
    a, b = normal(random)
    return np.ldexp(a, random.integers(-40, 40, (M, 1))), np.ldexp(b, random.integers(-40, 40, N))


def zero_lines(random, facts):
    a, b = normal(random)
    a[3], b[:, 7] = 0, 0
    return a, b


def identity(random, facts):
    return np.eye(K), random.uniform(1, 2, (K, N))


def diagonals(random, facts):
    return np.diag(random.uniform(1, 2, K)), np.diag(random.uniform(1, 2, K))


def largest_low_halves(random, facts):
    """Of a single term, so that the native kernel has almost no error."""
    values = 1 + 2.0**-11 + np.arange(-64, 64) * 2.0**-23
    return values[:, None], values[None]


def triangular(random, facts):
    a, b = normal(random, K, K)
    return np.tril(a), np.tril(b)


def sparse(random, facts):
    return spread(random, 0, zeros=0.95)


def half_zero(random, facts):
    a, b = spread(random, 0, zeros=0.5)
    a[3, 5] = b[8, 2] = 1e-9
    return a, b


def large_ones_never_meet(random, facts):
    """Half of each line is large, as in dense data, but only small elements have a partner."""
    a, b = normal(random)
    a[:, ::2] *= 2.0**-24
    b[1::2] = 0
    return a, b


def one_small_term(random, facts):
    """The two lines overlap in one step, at the very end of one and the start of the other."""
    a, b = normal(random)
    a[4, 101:], b[:100, 6] = 0, 0
    a[4, 100] *= 2.0**-26
    return a, b


def wide_range_in_a_row(random, facts):
    return [np.sign(x) * random.lognormal(0, 4, x.shape) for x in normal(random)]


def scales_that_cancel_along_k(random, facts):
    (a, b), exponents = normal(random), random.integers(-20, 20, K)
    return np.ldexp(a, exponents), np.ldexp(b, -exponents[:, None])


def huge_meets_zeros(random, facts):
    a, b = normal(random)
    a[5, 9], b[9] = 2.0**35, 0
    return a, b


def subnormal(random, facts):
    a, b = normal(random)
    return a * facts.tiny / 64, b * 2.0**40


def subnormal_beside_normal(random, facts):
    a, b = normal(random)
    a[:, 1:] *= facts.tiny / 64
    b[0] = 0
    return a, b * 2.0**40


def subnormal_results(random, facts):
    return [x * np.sqrt(facts.tiny) / 256 for x in normal(random)]


def near_overflow(random, facts):
    a, b = normal(random)
    return a * (facts.max / 8), b / K


def results_near_overflow(random, facts):
    return [np.sign(abs(x)) * np.sqrt(facts.max / K) * 0.99 for x in normal(random)]


# If these fell back, their tests would say nothing about emulation.
EMULATED = (
    uniform,
    all_positive,
    all_alike,
    very_long,
    lines_of_any_scale,
    zero_lines,
    identity,
    diagonals,
    largest_low_halves,
    half_zero,
)
OTHERS = (
    triangular,
    sparse,
    large_ones_never_meet,
    one_small_term,
    wide_range_in_a_row,
    scales_that_cancel_along_k,
    huge_meets_zeros,
    subnormal,
    subnormal_beside_normal,
    subnormal_results,
    near_overflow,
    results_near_overflow,
)
