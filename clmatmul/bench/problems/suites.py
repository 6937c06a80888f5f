"""The named lists of problem sizes that `--suite` takes, each size as (M, N, K)."""

from itertools import product

from clmatmul.core.problem import Size


def _cubes(*sides: int) -> list[Size]:
    return [(side, side, side) for side in sides]


# K x N of a language model's four projections in a layer, and M as the tokens in one step.
_WEIGHTS = (4096, 6144), (4096, 4096), (4096, 28672), (14336, 4096)
_TOKENS = 1, 16, 128, 1024, 4096

SUITES: dict[str, list[Size]] = {
    # The sweep of MAGMA's testing_dgemm: each side is the last times 1.25, truncated.
    "magma": _cubes(1024, 1280, 1600, 2000, 2500, 3125, 3906, 4882, 6102),
    "llm": [(m, n, k) for (k, n), m in product(_WEIGHTS, _TOKENS)],
    "shapes": [
        *_cubes(128, 256, 511, 768, 1025, 1536, 2049),
        (1760, 16, 1760),
        (35, 8457, 2048),
        (4096, 1, 4096),
        (2560, 64, 2560),
        (128, 128, 65536),
        (512, 512, 16384),
        (8192, 8192, 64),
        (3072, 1500, 128),
        (255, 2048, 16),
    ],
}
