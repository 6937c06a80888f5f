"""How NVIDIA's multiprocessors serve memory."""

from clmatmul.core.description import Description
from clmatmul.core.vendor import MemoryRules
from clmatmul.vendors.nvidia.chips import capability


def rules(device: Description) -> MemoryRules:
    checked = "checked against the hardware's counters"
    return MemoryRules(
        origin=checked
        if capability(device) == 90
        else f"read in NVIDIA's guides, and {checked} only on sm_90",
        unit="sector",
        unit_bytes=32,
        joins_pairs=True,
        shares_pipe=capability(device) >= 70,
        reserved_local=1,  # in OpenCL. CUDA has none, so its arrays are aligned without asking
        issue=4,
    )
