"""How a long job tells of its progress."""

from collections.abc import Callable

Advance = Callable[[float], object]  # is told each further share of the work that is done


def unwatched(share: float) -> None:
    """Nobody is told."""


def part_of(advance: Advance, size: float) -> Advance:
    """For a step that is `size` of the whole job."""
    return lambda share: advance(share * size)
