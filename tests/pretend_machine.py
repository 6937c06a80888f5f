"""The devices and the row of the `machine` fixture in cli/conftest.py."""

from dataclasses import replace

from descriptions import NVIDIA

from clmatmul.cli import main
from clmatmul.core.records import Row

GPU = replace(NVIDIA, name="Example(R) GPU / 80GB")
PLAIN_GPU = replace(GPU, name="Plain GPU", float64=False, images=None)
ROW = Row(strategy="naive", dtype="float32", m=8, n=8, k=8, status="ok", seconds=1.0, gflops=2.0)


def raising(error):
    def fail(*arguments):
        raise error

    return fail


def bench(flags=""):
    return main(["bench", *flags.split()])
