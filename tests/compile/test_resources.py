import pytest
from descriptions import NVIDIA

from clmatmul.vendors.nvidia.resources import from_ptxas

LOG = """\
ptxas info    : Function properties for gemm
ptxas         .     24 bytes stack frame, 128 bytes spill stores, 96 bytes spill loads
ptxas info    : Used {} registers, used 1 barriers, {} bytes smem
"""


@pytest.mark.parametrize(
    ("work_items", "registers", "local_bytes", "occupancy"),
    [
        (
            128,
            255,
            16640,
            "8 of 64 waves on a compute unit, in 2 work-groups; limited by registers",
        ),
        (256, 65, 0, "24 of 64 waves on a compute unit, in 3 work-groups; limited by registers"),
        (256, 32, 0, "64 of 64 waves on a compute unit, in 8 work-groups; limited by the chip"),
        (32, 32, 0, "32 of 64 waves on a compute unit, in 32 work-groups; limited by the chip"),
        (64, 32, 114 << 10, "2 of 64 waves on a compute unit, in 1 work-group; limited by local"),
    ],
)
def test_nvidias_log_gives_the_occupancy(work_items, registers, local_bytes, occupancy):
    used = from_ptxas(LOG.format(registers, local_bytes), NVIDIA, work_items)
    assert (used.registers, used.local_bytes) == (registers, local_bytes)
    assert (used.private_bytes, used.spilled_bytes) == (24, 128)
    assert used.occupancy.startswith(occupancy) and used.waves == int(occupancy.split()[0])


def test_an_empty_log_is_not_read_as_no_spills():
    assert from_ptxas("", NVIDIA, 128) is None
