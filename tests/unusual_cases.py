"""Parameters that are allowed but never built in, on problems with several blocks and edges."""

from exact_products import Case

from clmatmul.core.precisions import FLOAT16, FLOAT32, FLOAT64
from clmatmul.core.problem import Problem
from clmatmul.strategies import STRATEGIES
from clmatmul.strategies.blocked import shape

UNUSUAL = {
    "naive": [(FLOAT32, dict(block_m=3, block_n=5))],
    "register": [
        (FLOAT32, shape(6, 15, 3, 5, vector=1, unroll=1, prefetch=0)),
        (FLOAT16, shape(12, 12, 2, 6, vector=2, unroll=3, prefetch=4)),
    ],
    "tiled": [
        (FLOAT32, shape(10, 16, 5, 8, vector=8, unroll=5, prefetch=1)),
        (FLOAT64, shape(2, 3, 1, 1, vector=1, unroll=2, prefetch=15)),
    ],
    "local": [
        (FLOAT32, shape(6, 15, 3, 5, vector=1, block_k=1, unroll=1)),
        (FLOAT32, shape(16, 16, 8, 8, vector=8, block_k=12, unroll=5)),
        (FLOAT16, shape(12, 12, 2, 2, vector=2, block_k=6)),
        (FLOAT64, shape(10, 12, 5, 4, vector=4, block_k=3, layout="tiled")),
        (FLOAT32, shape(1, 2, 1, 1, vector=1, block_k=4)),  # a slab narrower than a piece
        (FLOAT32, shape(8, 8, 4, 4, vector=4, block_k=4, fetch="early")),
        (FLOAT32, shape(8, 8, 4, 4, vector=4, block_k=8, fetch="early", layout="tiled")),
    ],
    "image": [
        (FLOAT32, shape(8, 24, 4, 8, image="2d", layout="linear", unroll=1, prefetch=0)),
        (FLOAT16, shape(12, 8, 12, 4, image="2d", layout="tiled", unroll=3, prefetch=1)),
        (FLOAT64, shape(6, 12, 2, 6, image="buffer", layout="linear", unroll=2, prefetch=2)),
        (FLOAT32, shape(8, 8, 4, 4, image="buffer", layout="tiled", unroll=1, prefetch=5)),
    ],
}


def unusual_cases(name, device):
    for precision, params in UNUSUAL[name]:
        if not STRATEGIES[name].refusal(device, precision):
            strategy = STRATEGIES[name].configure(device, precision, params)
            # Oclgrind 21.10 corrupts its heap when it counts work-groups that call different
            # functions, as those that round whole vectors to 16 bits and those at an edge do.
            n = 24 if precision.inputs.size == 2 else 28
            yield Case(strategy, Problem(20, n, 16, precision, trans="NT"))
            yield Case(strategy, Problem(19, 25, 13, precision, batch=2, trans="TN", alpha=-2))
            yield Case(strategy, Problem(3, 2, 1, precision, trans="TN", beta=0.5), (1, 3, 5), 1)
