"""What the strategies without local memory share. See templates/gemm/direct.cl.mako."""

from dataclasses import dataclass
from typing import ClassVar

from clmatmul.core.description import Description
from clmatmul.core.records import Params
from clmatmul.core.views import Product
from clmatmul.strategies.base import parameter
from clmatmul.strategies.blocked import Blocked
from clmatmul.strategies.costs import Costs


class DirectCosts(Costs["Direct"]):
    gpu_penalty = 1.25  # without local memory, each wave waits for the caches
    has_plain_blocks = False

    def busy_share(self, product: Product) -> float:
        """A CPU skips the tiles that lie outside C."""
        kernel = self.kernel
        if kernel.device.kind != "cpu":
            return 1
        tiles = product.c.blocks(kernel.tile_m, kernel.tile_n)
        return tiles / (kernel.blocks(product) * kernel.work_items)


@dataclass(frozen=True, kw_only=True)
class Direct(Blocked):
    cost_model: ClassVar[type[Costs]] = DirectCosts

    prefetch: int = parameter(range(16))

    @classmethod
    def schedules(cls, device: Description) -> list[Params]:
        on_gpu = (2, 3), (1, 2), (1, 1), (1, 4), (0, 1), (0, 4), (0, 8), (2, 6), (3, 4), (3, 8)
        pairs = on_gpu if device.kind == "gpu" else ((0, 4), (0, 1), (1, 2))
        return [dict(prefetch=prefetch, unroll=unroll) for prefetch, unroll in pairs]

    @property
    def hints_cache(self) -> bool:
        """Whether the kernel asks for cache lines ahead of its loads."""
        return False

    def fragment_bytes(self, product: Product) -> int:
        """Each work-item of each wave that touches C loads both its fragments at every step."""
        m, n = self.sides
        tiles = product.c.blocks(m.panel, n.panel) * m.lanes * n.lanes
        return tiles * (m.tile + n.tile) * product.extent("k") * self.dtype.size
