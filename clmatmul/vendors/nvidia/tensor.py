"""What NVIDIA's two matrix-core kernels share. See templates/nvidia/tensor.cl.mako."""

import math
import re
from typing import ClassVar

from clmatmul.core.description import Description
from clmatmul.core.dtypes import BFLOAT, HALF, DType
from clmatmul.core.precisions import Precision
from clmatmul.core.vendor import chip_of
from clmatmul.core.views import Product, ceil_div, round_up
from clmatmul.strategies.instruction import Instruction
from clmatmul.strategies.tensor import TensorKernel
from clmatmul.vendors.nvidia.chips import capability
from clmatmul.vendors.nvidia.instructions import Ptx

LINE_BYTES = 128
TRANSPOSABLE = (HALF, BFLOAT)  # by ldmatrix and wgmma, on the way from local memory

# The driver reports 48 KiB, yet runs kernels whose static arrays take all that the chip allows.
_LOCAL_KIB = {75: 63, 80: 163, 87: 163, 90: 227, 100: 227, 103: 227}
_LEAST_LOCAL_KIB = 99


class NvidiaKernel(TensorKernel):
    """A wave holds 8 by 4 tiles."""

    band = 16
    can_gather = True
    patch_pitch: ClassVar[int] = 40  # 32 columns, padded to spread rows over the banks

    @classmethod
    def opcodes_on(cls, device: Description) -> dict[DType, Instruction]:
        """A GTX 16 and its like take Turing's instructions, but have no matrix cores for them."""
        lacks_cores = capability(device) == 75 and not chip_of(device).matrix
        return {} if lacks_cores else super().opcodes_on(device)

    @classmethod
    def refusal(cls, device: Description, precision: Precision) -> str | None:
        if reason := super().refusal(device, precision):
            return reason
        opcode = cls.opcodes_on(device)[precision.multiply]
        assert isinstance(opcode, Ptx)
        release = re.match(r"\d{3}", device.driver)  # a card that is not there has none
        if release and int(release[0]) < (least := opcode.least_driver):
            what = f"{cls.family} in {precision.multiply}"
            return f"{what} needs NVIDIA's driver {least} or later, and this is {device.driver}"
        return None

    @property
    def line_bytes(self) -> int:
        """Turing has too little local memory for whole cache lines of a large block."""
        return LINE_BYTES if capability(self.device) >= 80 else LINE_BYTES // 2

    @property
    def template(self) -> str:
        return f"nvidia/{self.instruction}"

    @property
    def is_turned(self) -> bool:
        """Whether it multiplies b by a. A wave then holds 4 by 8 tiles."""
        return False

    @property
    def sums_in_runs(self) -> bool:
        """The matrix cores cut every sum short, and keep only about 14 bits of float8 terms."""
        return self.precision.run_roundoff > 0

    @property
    def local_limit(self) -> int:
        return 1024 * _LOCAL_KIB.get(capability(self.device), _LEAST_LOCAL_KIB)

    @property
    def other_registers(self) -> int:
        return 32

    @property
    def register_limit(self) -> int:
        return min(255, super().register_limit)

    def copied_bytes(self, product: Product) -> int:
        """Each block copies its part of both operands; what lies past an edge is not fetched."""
        a, b, c = product.a, product.b, product.c
        of_a = ceil_div(c.cols, self.block_n) * a.rows * min(a.cols, round_up(c.rows, self.block_m))
        of_b = ceil_div(c.rows, self.block_m) * b.rows * min(b.cols, round_up(c.cols, self.block_n))
        return math.prod(c.batch) * (of_a + of_b) * self.dtype.size
