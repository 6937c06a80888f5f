"""Cards as ROCm and NVIDIA's driver describe them, for choosing kernels without one."""

from clmatmul.core.description import Description, ImageLimits
from clmatmul.vendors.amd.chips import has_texture_units

_IMAGES = ImageLimits(width=16384, height=16384, buffer=2**27)
_SHARED_GIB = 8  # assumed for an integrated GPU, which takes a share of the host's memory


def _card(architecture: str, name: str, units: int, clock_mhz: int, gib: int) -> Description:
    return Description(
        name=name,
        vendor="Advanced Micro Devices, Inc.",
        driver="none",
        platform="AMD Accelerated Parallel Processing",
        kind="gpu",
        maker="amd",
        architecture=architecture,
        pci_address=None,
        compute_units=units,  # on RDNA, workgroup processors
        clock_mhz=clock_mhz,
        wave=32 if architecture.startswith("gfx1") else 64,
        vector_bytes=16,
        max_work_group=256,
        local_bytes=(160 if architecture == "gfx950" else 64) * 2**10,
        cache_bytes=16 * 2**10,
        memory_bytes=gib * 2**30,
        max_buffer_bytes=gib * 2**30 * 85 // 100,
        float64=True,
        images=_IMAGES if has_texture_units(architecture) else None,
    )


def _nvidia(architecture: str, name: str, units: int, clock_mhz: int, gib: int) -> Description:
    """The limits are those that the driver reports for an H200."""
    return Description(
        name=name,
        vendor="NVIDIA Corporation",
        driver="none",
        platform="NVIDIA CUDA",
        kind="gpu",
        maker="nvidia",
        architecture=architecture,
        pci_address=None,
        compute_units=units,
        clock_mhz=clock_mhz,
        wave=32,
        vector_bytes=16,
        max_work_group=1024,
        local_bytes=48 * 2**10,
        cache_bytes=units * 32 * 2**10,
        memory_bytes=gib * 2**30,
        max_buffer_bytes=gib * 2**30 // 4,
        float64=True,
        images=ImageLimits(width=32768, height=32768, buffer=2**28),
    )


# The chips for which the tests compile every kernel.
TARGETS = {
    card.architecture: card
    for card in (
        _card("gfx906", "AMD Radeon VII", 60, 1800, 16),
        _card("gfx90a", "AMD Instinct MI210", 104, 1700, 64),
        _card("gfx942", "AMD Instinct MI300X", 304, 2100, 192),
        _card("gfx1030", "AMD Radeon RX 6900 XT", 40, 2250, 16),
        _card("gfx1100", "AMD Radeon RX 7900 XTX", 48, 2500, 24),
        _card("gfx1201", "AMD Radeon RX 9070 XT", 32, 2970, 16),
    )
}

_OTHERS = (
    _card("gfx803", "AMD Radeon RX 580", 36, 1340, 8),
    _card("gfx900", "AMD Radeon RX Vega 64", 64, 1546, 8),
    _card("gfx902", "AMD Radeon RX Vega 11", 11, 1400, _SHARED_GIB),
    _card("gfx904", "AMD Radeon Pro Vega 20", 20, 1283, 4),
    _card("gfx908", "AMD Instinct MI100", 120, 1502, 32),
    _card("gfx909", "AMD Radeon Vega 3", 3, 1100, _SHARED_GIB),
    _card("gfx90c", "AMD Ryzen 7 5700G graphics", 8, 2000, _SHARED_GIB),
    _card("gfx950", "AMD Instinct MI355X", 256, 2400, 288),
    _card("gfx1010", "AMD Radeon RX 5700 XT", 20, 1905, 8),
    _card("gfx1011", "AMD Radeon Pro V520", 18, 1600, 8),
    _card("gfx1012", "AMD Radeon RX 5500 XT", 11, 1845, 4),
    _card("gfx1031", "AMD Radeon RX 6700 XT", 20, 2581, 12),
    _card("gfx1032", "AMD Radeon RX 6600 XT", 16, 2589, 8),
    _card("gfx1033", "Steam Deck graphics", 4, 1600, _SHARED_GIB),
    _card("gfx1034", "AMD Radeon RX 6500 XT", 8, 2815, 4),
    _card("gfx1035", "AMD Radeon 680M", 6, 2200, _SHARED_GIB),
    _card("gfx1036", "AMD Ryzen 7000 graphics", 1, 2200, _SHARED_GIB),
    _card("gfx1101", "AMD Radeon RX 7800 XT", 30, 2430, 16),
    _card("gfx1102", "AMD Radeon RX 7600", 16, 2655, 8),
    _card("gfx1103", "AMD Radeon 780M", 6, 2700, _SHARED_GIB),
    _card("gfx1150", "AMD Radeon 890M", 8, 2900, _SHARED_GIB),
    _card("gfx1151", "AMD Radeon 8060S", 20, 2900, _SHARED_GIB),
    _card("gfx1152", "AMD Radeon 860M", 4, 3000, _SHARED_GIB),
    _card("gfx1200", "AMD Radeon RX 9060 XT", 16, 3130, 16),
    _nvidia("sm_80", "NVIDIA A100-SXM4-40GB", 108, 1410, 40),
    _nvidia("sm_86", "NVIDIA GeForce RTX 3090", 82, 1695, 24),
    _nvidia("sm_89", "NVIDIA GeForce RTX 4090", 128, 2520, 24),
    _nvidia("sm_90", "NVIDIA H100 80GB HBM3", 132, 1980, 80),
    _nvidia("sm_120", "NVIDIA GeForce RTX 5090", 170, 2407, 32),
)

# What `--target` takes, by maker and then by number.
ALL_TARGETS = {
    card.architecture: card
    for card in sorted(
        (*TARGETS.values(), *_OTHERS),
        key=lambda card: (card.maker, len(card.architecture), card.architecture),
    )
}
