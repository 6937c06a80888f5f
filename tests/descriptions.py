"""Devices as plain data, for planning and simulating kernels without the hardware."""

from dataclasses import replace

from clmatmul.core.description import Description, ImageLimits
from clmatmul.devices.targets import ALL_TARGETS

NVIDIA = Description(
    name="nvidia",
    vendor="Example",
    driver="1.2",
    platform="Example OpenCL",
    kind="gpu",
    maker="nvidia",
    architecture="sm_90",
    pci_address="0000:3b:00",
    compute_units=132,
    clock_mhz=1980,
    wave=32,
    vector_bytes=16,
    max_work_group=1024,
    local_bytes=48 << 10,
    cache_bytes=4 << 20,
    memory_bytes=80 << 30,
    max_buffer_bytes=20 << 30,
    float64=True,
    images=ImageLimits(32768, 32768, 1 << 28),
)
RDNA = replace(
    NVIDIA,
    name="rdna",
    maker="amd",
    architecture="gfx1100",
    compute_units=48,
    clock_mhz=2500,
    max_work_group=256,
    local_bytes=64 << 10,
    memory_bytes=24 << 30,
    images=ImageLimits(16384, 16384, 1 << 27),
)
CDNA = replace(RDNA, name="cdna", architecture="gfx90a", compute_units=104, wave=64)
AVX2 = replace(
    NVIDIA,
    name="avx2",
    kind="cpu",
    maker="other",
    architecture="",
    pci_address=None,
    compute_units=2,
    clock_mhz=2400,
    wave=1,
    vector_bytes=32,
    max_work_group=4096,
    local_bytes=512 << 10,
    memory_bytes=16 << 30,
    max_buffer_bytes=4 << 30,
    images=ImageLimits(8192, 8192, 1 << 27),
)
AVX512 = replace(AVX2, name="avx512", vector_bytes=64)
# The least that OpenCL's embedded profile allows.
TINY = replace(
    AVX2,
    name="tiny",
    kind="gpu",
    compute_units=1,
    clock_mhz=0,
    vector_bytes=16,
    max_work_group=1,
    local_bytes=1 << 10,
    memory_bytes=256 << 20,
    max_buffer_bytes=64 << 20,
    images=ImageLimits(2048, 2048, 2048),
)

DEVICES = (NVIDIA, RDNA, CDNA, AVX2, AVX512, TINY)
# AMD's chips for which the tests compile every kernel.
TARGETS = {
    chip: ALL_TARGETS[chip]
    for chip in ("gfx906", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201")
}
