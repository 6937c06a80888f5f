"""The matrix cores. `instruction` picks the kernel, each of which has its own rules."""

from collections.abc import Iterator, Mapping

from clmatmul.core.description import Description
from clmatmul.core.errors import Unsuitable
from clmatmul.core.precisions import Precision
from clmatmul.core.records import Params
from clmatmul.strategies.base import Strategy
from clmatmul.strategies.tensor.base import TensorKernel
from clmatmul.vendors.amd.tensor import Mfma, Wmma
from clmatmul.vendors.nvidia.mma import Mma
from clmatmul.vendors.nvidia.wgmma import Wgmma

KERNELS: dict[str, type[TensorKernel]] = {"wgmma": Wgmma, "mma": Mma, "mfma": Mfma, "wmma": Wmma}
_NO_CORES = "needs matrix cores: NVIDIA's Ampere or later, or AMD's CDNA, RDNA 3 or RDNA 4"


def best_kernel(device: Description, precision: Precision) -> type[TensorKernel] | None:
    """The one meant for the device's matrix cores, though it may yet refuse."""
    if device.maker == "nvidia":
        return Mma if Wgmma.refusal(device, precision.real) else Wgmma
    return next((kernel for kernel in (Mfma, Wmma) if kernel.builtins_of(device)), None)


class Tensor(TensorKernel):
    """The registry's entry, which is never itself made."""

    @classmethod
    def refusal(cls, device: Description, precision: Precision) -> str | None:
        kernel = best_kernel(device, precision)
        return kernel.refusal(device, precision.real) if kernel else _NO_CORES

    @classmethod
    def candidates(cls, device: Description, precision: Precision) -> Iterator[Params]:
        if kernel := best_kernel(device, precision):
            yield from kernel.candidates(device, precision.real)

    @classmethod
    def configure(
        cls,
        device: Description,
        precision: Precision,
        overrides: Mapping[str, int | str] | None = None,
    ) -> Strategy:
        overrides = overrides or {}
        cls.check_values(overrides)
        kernel = KERNELS.get(str(overrides.get("instruction"))) or best_kernel(device, precision)
        if kernel is None:
            raise Unsuitable(_NO_CORES)
        return kernel.configure(device, precision, overrides)
