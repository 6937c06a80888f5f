"""Cards as their drivers describe them, for choosing kernels without one."""

from clmatmul.core.description import Description, usual_name
from clmatmul.core.vendor import vendors

_CARDS = [card for each in vendors().values() for card in each.targets]
CHIPS: dict[str, Description] = {}
for _card in _CARDS:
    CHIPS.setdefault(_card.architecture, _card)
# What `--target` takes.
ALL_TARGETS = CHIPS | {usual_name(card.name): card for card in _CARDS}
