"""NVIDIA's cards, from their datasheets."""

from clmatmul.core.description import ImageLimits
from clmatmul.vendors.datasheets import Card

CARDS = (
    # The first card with a chip stands for that chip.
    Card("NVIDIA Tesla T4", "sm_75", 40, 1590, 16, 320),
    Card("NVIDIA A100", "sm_80", 108, 1410, 40, 1555),
    Card("NVIDIA GeForce RTX 3090", "sm_86", 82, 1695, 24, 936),
    Card("NVIDIA GeForce RTX 4090", "sm_89", 128, 2520, 24, 1008),
    Card("NVIDIA H100", "sm_90", 132, 1980, 80, 3350),
    Card("NVIDIA GeForce RTX 5090", "sm_120", 170, 2407, 32, 1792),
    Card("NVIDIA GB10", "sm_121", 48, 2418, 128, 273),
    Card("NVIDIA L4", "sm_89", 58, 2040, 24, 300),
    Card("NVIDIA H200", "sm_90", 132, 1980, 141, 4800),
    Card("NVIDIA GeForce GTX 1650", "sm_75", 14, 1665, 4, 128, has_twin=True),
    Card("NVIDIA GeForce GTX 1650 SUPER", "sm_75", 20, 1725, 4, 192),
    Card("NVIDIA GeForce GTX 1660", "sm_75", 22, 1785, 6, 192),
    Card("NVIDIA GeForce GTX 1660 SUPER", "sm_75", 22, 1785, 6, 336),
    Card("NVIDIA GeForce GTX 1660 Ti", "sm_75", 24, 1770, 6, 288),
    Card("NVIDIA GeForce RTX 2060", "sm_75", 30, 1680, 6, 336, has_twin=True),
    Card("NVIDIA GeForce RTX 2060 SUPER", "sm_75", 34, 1650, 8, 448),
    Card("NVIDIA GeForce RTX 2070", "sm_75", 36, 1620, 8, 448),
    Card("NVIDIA GeForce RTX 2070 SUPER", "sm_75", 40, 1770, 8, 448),
    Card("NVIDIA GeForce RTX 2080", "sm_75", 46, 1710, 8, 448),
    Card("NVIDIA GeForce RTX 2080 SUPER", "sm_75", 48, 1815, 8, 496, has_twin=True),
    Card("NVIDIA GeForce RTX 2080 Ti", "sm_75", 68, 1545, 11, 616),
    Card("NVIDIA GeForce RTX 3050", "sm_86", 20, 1777, 8, 224),
    Card("NVIDIA GeForce RTX 3060", "sm_86", 28, 1777, 12, 360, has_twin=True),
    Card("NVIDIA GeForce RTX 3060 Ti", "sm_86", 38, 1665, 8, 448, has_twin=True),
    Card("NVIDIA GeForce RTX 3070", "sm_86", 46, 1725, 8, 448),
    Card("NVIDIA GeForce RTX 3070 Ti", "sm_86", 48, 1770, 8, 608),
    Card("NVIDIA GeForce RTX 3080", "sm_86", 68, 1710, 10, 760),
    Card("NVIDIA GeForce RTX 3080 Ti", "sm_86", 80, 1665, 12, 912),
    Card("NVIDIA GeForce RTX 3090 Ti", "sm_86", 84, 1860, 24, 1008),
    Card("NVIDIA GeForce RTX 4060", "sm_89", 24, 2460, 8, 272),
    Card("NVIDIA GeForce RTX 4060 Ti", "sm_89", 34, 2535, 8, 288),
    Card("NVIDIA GeForce RTX 4070", "sm_89", 46, 2475, 12, 504, has_twin=True),
    Card("NVIDIA GeForce RTX 4070 SUPER", "sm_89", 56, 2475, 12, 504),
    Card("NVIDIA GeForce RTX 4070 Ti", "sm_89", 60, 2610, 12, 504),
    Card("NVIDIA GeForce RTX 4070 Ti SUPER", "sm_89", 66, 2610, 16, 672),
    Card("NVIDIA GeForce RTX 4080", "sm_89", 76, 2505, 16, 717),
    Card("NVIDIA GeForce RTX 4080 SUPER", "sm_89", 80, 2550, 16, 736),
    Card("NVIDIA GeForce RTX 5050", "sm_120", 20, 2572, 8, 320),
    Card("NVIDIA GeForce RTX 5060", "sm_120", 30, 2497, 8, 448),
    Card("NVIDIA GeForce RTX 5060 Ti", "sm_120", 36, 2572, 16, 448),
    Card("NVIDIA GeForce RTX 5070", "sm_120", 48, 2512, 12, 672),
    Card("NVIDIA GeForce RTX 5070 Ti", "sm_120", 70, 2452, 16, 896),
    Card("NVIDIA GeForce RTX 5080", "sm_120", 84, 2617, 16, 960),
)

# The limits are those that the driver reports for an H200.
TARGETS = tuple(
    card.described(
        vendor="NVIDIA Corporation",
        platform="NVIDIA CUDA",
        maker="nvidia",
        wave=32,
        max_work_group=1024,
        local_bytes=48 * 2**10,
        cache_bytes=card.units * 32 * 2**10,
        max_buffer_bytes=card.gib * 2**30 // 4,
        images=ImageLimits(width=32768, height=32768, buffer=2**28),
    )
    for card in CARDS
)
