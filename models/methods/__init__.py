"""Regression methods. Each is a module, imported on first use because some need torch."""

from collections.abc import Sequence
from importlib import import_module
from typing import Protocol, cast

from titerwatch.core.alignment import SpectralInput
from titerwatch.core.arrays import Floats, Integers
from titerwatch.core.errors import TiterwatchError
from titerwatch.core.recipe import Recipe
from titerwatch.models.parts import Fit

METHODS = {"auto": "pls", "pls": "pls", "forest": "forest", "cnn": "cnn"}


class Method(Protocol):
    NAME: str

    def recipes(self, spectra: SpectralInput) -> list[Recipe]:
        """The preprocessings to choose from, when the user names none."""

    def fit(self, views: Sequence[Floats], y: Floats, groups: Integers, seed: int) -> Fit:
        """Choose a view (the same rows after each recipe) and fit it. Any tuning stays within these rows."""


def method_named(name: str) -> Method:
    if name.lower() not in METHODS:
        raise TiterwatchError(f"unknown method {name!r}: choose from {', '.join(METHODS)}")
    return cast(Method, import_module(f"{__name__}.{METHODS[name.lower()]}"))
