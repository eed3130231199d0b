"""What a user can say about how a model is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Choices:
    """Each field is the command-line option of its name."""

    method: str = "auto"
    seed: int = 0
    pca: int | None = None
    log10: bool = False
    loq: Sequence[float] = ()
