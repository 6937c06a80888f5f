"""The two files of a sample: its kernel, and the script that runs it."""

from dataclasses import replace

from clmatmul.core.problem import Problem
from clmatmul.core.vendor import vendor_of
from clmatmul.devices.targets import ALL_TARGETS
from clmatmul.export import plain
from clmatmul.export.driver import Driver
from clmatmul.export.render import NOTICE
from clmatmul.own.samples import Sample
from clmatmul.own.signature import read_signatures

# Small enough for the naive kernel on a laptop's GPU, whose watchdog allows two seconds.
GPU_SIZE, CPU_SIZE = 2048, 512


def files(sample: Sample) -> dict[str, str]:
    """Their text, by their names."""
    kernel, source = sample.kernel, sample.path.read_text(encoding="utf-8")
    if "MIT licence" not in source:  # at the end, so that the line numbers stay
        source += f"\n// {NOTICE}\n"
    parameters = read_signatures(kernel.text)[kernel.launch.kernel]
    problem = Problem(GPU_SIZE, GPU_SIZE, GPU_SIZE, sample.precision)
    in_name, reason = _only_maker(sample)
    driver, needs = Driver(in_name), reason and f"It {reason}."
    script = plain.script(kernel, parameters, problem, driver, cpu_size=CPU_SIZE, needs=needs)
    return {f"{sample.name}.cl": source, f"{sample.name}.py": script}


def _only_maker(sample: Sample) -> tuple[str, str]:
    """If only one maker's cards can run it: a part of their names, and what the others are told."""
    able = [card for card in ALL_TARGETS.values() if not sample.refusal(card)]
    if len({card.maker for card in able}) > 1:
        return "", ""
    unknown = replace(able[0], maker="other", architecture="")
    return vendor_of(able[0]).in_device_names, sample.refusal(unknown) or ""
