"""The ways in which `update` can correct a model. The command line and the config read this, so it imports nothing."""

from typing import Literal, get_args

# These are no `type` statements, since typer and `get_args` must see the words themselves.
Remedy = Literal["offset", "slope", "refit"]
UpdateMethod = Literal["auto", Remedy]  # `auto` blends the remedies
REMEDIES: tuple[Remedy, ...] = get_args(Remedy)
