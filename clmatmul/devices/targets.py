"""Cards as their drivers describe them, for choosing kernels without one."""

from clmatmul.core.vendor import vendors

# What `--target` takes.
ALL_TARGETS = {card.architecture: card for each in vendors().values() for card in each.targets}
