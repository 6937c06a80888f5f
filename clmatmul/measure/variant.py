"""A strategy as one row runs it: with its settings, and perhaps a user's template."""

from contextlib import suppress
from dataclasses import dataclass, replace

from clmatmul.compile.render import UserTemplate
from clmatmul.core.description import Description
from clmatmul.core.errors import BrokenConstraint, Unsuitable
from clmatmul.core.precisions import Precision
from clmatmul.core.records import Params
from clmatmul.core.vendor import vendor_of, vendors
from clmatmul.plan.methods import NAMED, Method
from clmatmul.plan.plans import Plan
from clmatmul.strategies.blocked import Blocked, matched_shape


def check_options(build_options: str, device: Description) -> None:
    for vendor in vendors().values():
        prefix = vendor.option_prefix
        if prefix and prefix in build_options and vendor is not vendor_of(device):
            raise Unsuitable(f"only {vendor.title}'s driver takes the {prefix} build options")


@dataclass(frozen=True)
class Variant:
    """A strategy at one point of a sweep."""

    name: str
    overrides: Params
    matched: bool
    template: UserTemplate | None = None
    build_options: str = ""
    tuned: bool = False  # whether to start from the strategy's stored winner, if it has one
    ignored: tuple[str, ...] = ()  # stores of winners, as for `choice.choose`
    allow_emulation: bool = False  # for `auto`

    @property
    def label(self) -> str:
        settings = [f"{name}={value}" for name, value in sorted(self.overrides.items())]
        if self.template:
            settings.append(f"template={self.template.digest}")
        if self.build_options:
            settings.append(self.build_options)
        flags = ["matched"] * self.matched + ["allow_emulation"] * self.allow_emulation
        return " ".join(flags + settings)

    def configure(self, device: Description, precision: Precision) -> Method:
        return self.configurations(device, precision)[0]

    def configurations(self, device: Description, precision: Precision) -> list[Method]:
        """The likeliest first. Only a matched variant leaves a choice."""
        family = NAMED[self.name]
        if not (self.matched and issubclass(family, Blocked)):
            return [family.configure(device, precision, self.overrides)]
        shared = matched_shape(device, precision.real)
        found: list[Method] = []
        for schedule in family.schedules(device):
            with suppress(BrokenConstraint):
                found.append(
                    family.configure(device, precision, shared | schedule | self.overrides)
                )
        return [*dict.fromkeys(found)] or [
            family.configure(device, precision, shared | self.overrides)
        ]

    def applied_to(self, plan: Plan, device: Description) -> Plan:
        """The plan, with the user's template and build options in its multiplies."""
        check_options(self.build_options, device)
        launches = list(plan.launches)
        for index, each in enumerate(launches):
            if each.product:
                own = replace(each.source, user_template=self.template, options=self.build_options)
                vendor_of(device).check_source(own)
                launches[index] = replace(each, source=own)
        return replace(plan, launches=launches)
