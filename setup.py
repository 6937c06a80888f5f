"""All else is in setup.cfg, which cannot add the templates to a search for packages."""

from setuptools import find_packages, setup

setup(packages=[*find_packages(include=["clmatmul*"]), "clmatmul.templates"])
